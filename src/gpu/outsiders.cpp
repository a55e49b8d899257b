#include "gpu/outsiders.h"

#include "sys/files.h"
#include "sys/users.h"

namespace berth::gpu {

std::vector<Outsider> outsiders_among(const std::vector<GpuProcess>& processes,
                                      std::optional<std::uint32_t> utilisation, Bytes idle_memory) {
  std::vector<Outsider> outsiders;
  if (!is_real_use(processes, utilisation, idle_memory)) return outsiders;
  for (const GpuProcess& process : processes) {
    if (process.only_draws && idle_memory > 0) continue;
    const std::string folder = fmt::format("/proc/{}", process.pid);
    const auto status = sys::status_of(folder);
    outsiders.push_back({.pid = process.pid,
                         .user = status ? sys::user_name(status->st_uid) : "",
                         .name = sys::read_value(folder + "/comm"),
                         .memory = process.memory});
  }
  return outsiders;
}

std::vector<Outsider> outsiders_in(const std::map<std::string, GpuUse>& use, const Gpu& card, Bytes idle_memory) {
  const auto found = use.find(card.uuid);
  if (found == use.end() || !card.usable()) return {};
  return outsiders_among(found->second.processes.value_or(std::vector<GpuProcess>()), found->second.utilisation,
                         idle_memory);
}

}  // namespace berth::gpu
