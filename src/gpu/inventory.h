// This machine's cards: the kernel's list, completed and corrected by NVML's.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "gpu/nvml.h"
#include "model/gpu.h"
#include "model/gpu_use.h"
#include "model/wiring.h"

namespace berth::gpu {

// How the cards were found.
enum class Discovery : std::uint8_t { kNvml, kProcfs, kSysfs, kSimulated };
std::string_view to_string(Discovery discovery);

struct Inventory {
  std::vector<Gpu> cards;  // In PCI order.
  Discovery discovery = Discovery::kProcfs;
  std::string warning;
  Wirings wirings;
  std::map<std::string, GpuUse> use;  // By UUID.
};

Inventory combine(std::vector<Gpu> kernel, const NvmlReport& nvml, const std::string& host);

// The value of CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES for each of the `chosen` cards, given
// CUDA_DEVICE_ORDER=PCI_BUS_ID.
Strings cuda_names(const std::vector<Gpu>& chosen, const std::vector<Gpu>& all, bool confined);
// The same for a confined job whose processes may be moved out of its cgroup. These are UUIDs, which mean the same
// inside and outside. An AMD GPU without one has only its number inside.
Strings lasting_names(const std::vector<Gpu>& chosen);

}  // namespace berth::gpu
