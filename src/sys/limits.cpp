#include "sys/limits.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

namespace berth::sys {
namespace {

// Stored jobs hold these by position: append only.
constexpr std::array kInheritedLimits = {RLIMIT_NOFILE, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_MEMLOCK, RLIMIT_AS,
                                         RLIMIT_DATA,   RLIMIT_FSIZE, RLIMIT_CPU,  RLIMIT_NPROC};

}  // namespace

std::vector<std::uint64_t> soft_limits() {
  std::vector<std::uint64_t> limits;
  for (const auto resource : kInheritedLimits) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    limits.push_back(limit.rlim_cur);
  }
  return limits;
}

void apply_soft_limits(const std::vector<std::uint64_t>& limits) {
  for (std::size_t i = 0; i < std::min(limits.size(), kInheritedLimits.size()); ++i) {
    rlimit limit{};
    if (::getrlimit(kInheritedLimits.at(i), &limit) != 0 || limit.rlim_cur == limits[i]) continue;
    limit.rlim_cur = std::min<rlim_t>(limits[i], limit.rlim_max);
    ::setrlimit(kInheritedLimits.at(i), &limit);
  }
}

std::uint64_t lift_soft_limits() {
  rlimit limit{};
  for (const auto resource : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_NOFILE}) {
    ::getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(resource, &limit);
  }
  return limit.rlim_cur;
}

}  // namespace berth::sys
