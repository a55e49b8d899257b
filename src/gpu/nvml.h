// What NVML says. A sick card can hang any call for ever, so it runs in a process of its own, which
// reports one line at a time: whoever reads them knows how far it got.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/size.h"
#include "base/text.h"
#include "model/gpu.h"
#include "model/gpu_use.h"

namespace berth::gpu {

struct MigInstance {
  std::string parent;
  std::string uuid;
  std::uint32_t gpu_instance = 0;
  std::uint32_t compute_instance = 0;
  std::optional<Bytes> memory;
  std::string model;
};

struct NvmlReport {
  bool installed = true;
  std::string problem;  // Why it gave nothing, or not everything.
  int problem_code = 0;
  std::optional<std::uint32_t> count;
  std::vector<Gpu> cards;  // By NVML's index. One that could not be reached has only its health.
  // PCI addresses.
  Strings without_persistence;
  Strings without_process_list;
  // By UUID.
  std::map<std::string, GpuUse> use;
  std::map<std::string, Strings> links;
  Strings in_mig_mode;
  std::vector<MigInstance> instances;

  [[nodiscard]] bool complete() const { return count == cards.size(); }
};

// The body of the probe process.
void write_nvml_report(int fd);
// Takes the whole lines of what the probe has written.
NvmlReport read_nvml_report(std::string_view text);

}  // namespace berth::gpu
