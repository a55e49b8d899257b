#include "sys/constraints.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include <fmt/core.h>

#include "sys/limits.h"

namespace berth::sys {
namespace {

// A negative nice value is a privilege of one process, and so counts as 0.
std::optional<int> nice_value_of(pid_t pid) {
  errno = 0;
  const int nice = ::getpriority(PRIO_PROCESS, static_cast<id_t>(pid));
  if (errno != 0) return std::nullopt;
  return std::max(nice, 0);
}

std::optional<rlimit> limit_of(pid_t pid, const InheritedLimit& which) {
  rlimit limit{};
  if (::prlimit(pid, which.resource, nullptr, &limit) != 0) return std::nullopt;
  return limit;
}

}  // namespace

void shed_constraints() {
  cpu_set_t all;
  CPU_ZERO(&all);
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &all);
  ::sched_setaffinity(0, sizeof all, &all);  // The kernel keeps this within the cpuset.
  const sched_param usual{};
  ::sched_setscheduler(0, SCHED_OTHER, &usual);
  ::setpriority(PRIO_PROCESS, 0, 0);  // Only root may lower it.
  constexpr int kOneProcess = 1;      // The kernel's IOPRIO_WHO_PROCESS, for which glibc has no header.
  ::syscall(SYS_ioprio_set, kOneProcess, 0, 0);
}

Strings constraints_beyond(pid_t parent, pid_t process) {
  Strings constraints;
  const std::optional<int> nice = nice_value_of(parent);
  if (nice > 0 && nice > nice_value_of(process).value_or(nice.value_or(0)))
    constraints.push_back(fmt::format("a nice value of {}", nice.value_or(0)));
  for (const InheritedLimit& which : kInheritedLimits) {
    const std::optional<rlimit> most = limit_of(parent, which);
    if (!most || most->rlim_max == RLIM_INFINITY) continue;
    if (limit_of(process, which).value_or(rlimit()).rlim_cur > most->rlim_max)
      constraints.push_back(fmt::format("a lower `ulimit -{}`", which.letter));
  }
  return constraints;
}

bool is_as_free_as(pid_t process, pid_t other) {
  const auto has_as_much = [&](const InheritedLimit& which) {
    return limit_of(process, which).value_or(rlimit()).rlim_max >= limit_of(other, which).value_or(rlimit()).rlim_max;
  };
  return nice_value_of(process) <= nice_value_of(other) && std::ranges::all_of(kInheritedLimits, has_as_much);
}

}  // namespace berth::sys
