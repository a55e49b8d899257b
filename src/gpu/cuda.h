// Asking CUDA itself which cards a process gets. It takes only the driver's libcuda.so.1, and no toolkit.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/time.h"

namespace berth::gpu {

enum class KernelResult : std::uint8_t {
  kNotTried,
  kRight,
  kWrong,   // It ran, and computed something else.
  kFailed,  // A call to CUDA failed.
};

struct CudaDevice {
  std::string uuid;  // "GPU-...", also for a MIG instance: CUDA gives only the sixteen bytes.
  std::string pci;
  std::string model;
  KernelResult kernel = KernelResult::kNotTried;
  std::string kernel_problem;
  BERTH_FIELDS(uuid, pci, model, kernel, kernel_problem)

  // Whether it is the card or MIG instance with that UUID.
  [[nodiscard]] bool is(std::string_view other_uuid) const;
};

struct CudaReport {
  bool installed = false;
  std::string problem;              // Why the library could not be loaded or, if it is installed, does not work.
  std::string version;              // The newest CUDA that the driver supports, such as "12.4".
  std::vector<CudaDevice> devices;  // By ordinal.
  BERTH_FIELDS(installed, problem, version, devices)

  [[nodiscard]] bool works() const { return installed && problem.empty(); }
};

// Given all the devices that CUDA shows, it says whether to run the test kernel on one of them.
using KernelChoice = std::function<bool(const CudaDevice&, const std::vector<CudaDevice>&)>;

// CUDA is loaded in a process of its own, since a sick card can hang it for ever. That process has this one's
// environment and cgroup. Without `run_kernel_on`, no context is made on any card.
CudaReport ask_cuda(Millis patience, const KernelChoice& run_kernel_on = {});

}  // namespace berth::gpu
