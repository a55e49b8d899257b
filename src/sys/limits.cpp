#include "sys/limits.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

namespace berth::sys {
namespace {

// It is far above any limit that somebody would mean, and below RLIM_INFINITY.
rlim_t limit_for_mark(std::uint64_t mark) {
  constexpr std::uint64_t kTopBit = std::uint64_t{1} << 61U;
  return kTopBit | (mark % kTopBit);
}

void set_soft_lock_limit(rlim_t wanted) {
  rlimit limit{};
  ::getrlimit(RLIMIT_LOCKS, &limit);
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  ::setrlimit(RLIMIT_LOCKS, &limit);
}

}  // namespace

std::vector<std::uint64_t> soft_limits() {
  std::vector<std::uint64_t> limits;
  for (const InheritedLimit& which : kInheritedLimits) {
    rlimit limit{};
    ::getrlimit(which.resource, &limit);
    limits.push_back(limit.rlim_cur);
  }
  return limits;
}

void apply_soft_limits(const std::vector<std::uint64_t>& limits) {
  for (std::size_t i = 0; i < std::min(limits.size(), kInheritedLimits.size()); ++i) {
    rlimit limit{};
    if (::getrlimit(kInheritedLimits.at(i).resource, &limit) != 0 || limit.rlim_cur == limits[i]) continue;
    limit.rlim_cur = std::min<rlim_t>(limits[i], limit.rlim_max);
    ::setrlimit(kInheritedLimits.at(i).resource, &limit);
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

void set_family_mark(std::uint64_t mark) { set_soft_lock_limit(limit_for_mark(mark)); }

void clear_family_mark() { set_soft_lock_limit(RLIM_INFINITY); }

bool has_family_mark(pid_t pid, std::uint64_t mark) {
  rlimit limit{};
  return ::prlimit(pid, RLIMIT_LOCKS, nullptr, &limit) == 0 && limit.rlim_cur == limit_for_mark(mark);
}

}  // namespace berth::sys
