#include "model/gpu_use.h"

namespace berth {

std::optional<Bytes> memory_of_processes(const GpuUse& use) {
  if (!use.processes) return std::nullopt;
  Bytes held = 0;
  for (const GpuProcess& process : *use.processes) {
    if (!process.memory) return std::nullopt;
    held += *process.memory;
  }
  return held;
}

bool is_real_use(const std::vector<GpuProcess>& processes, std::optional<std::uint32_t> utilisation,
                 Bytes idle_memory) {
  constexpr std::uint32_t kBusy = 10;
  if (idle_memory == 0) return !processes.empty();
  Bytes held = 0;
  for (const GpuProcess& process : processes) {
    if (process.only_draws) continue;
    if (!process.memory || utilisation >= kBusy) return true;
    held += *process.memory;
  }
  return held > idle_memory;
}

}  // namespace berth
