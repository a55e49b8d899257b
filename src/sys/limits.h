#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <vector>

namespace berth::sys {

struct InheritedLimit {
  decltype(RLIMIT_AS) resource;
  char letter;  // The option of the shell's ulimit.
};

// Stored jobs hold these by position: append only.
constexpr std::array<InheritedLimit, 9> kInheritedLimits = {{{RLIMIT_NOFILE, 'n'},
                                                             {RLIMIT_STACK, 's'},
                                                             {RLIMIT_CORE, 'c'},
                                                             {RLIMIT_MEMLOCK, 'l'},
                                                             {RLIMIT_AS, 'v'},
                                                             {RLIMIT_DATA, 'd'},
                                                             {RLIMIT_FSIZE, 'f'},
                                                             {RLIMIT_CPU, 't'},
                                                             {RLIMIT_NPROC, 'u'}}};

// The soft resource limits that a job takes from its submitter, in a fixed order.
std::vector<std::uint64_t> soft_limits();
// Each is cut to this process's hard limit.
void apply_soft_limits(const std::vector<std::uint64_t>& limits);
// Raises to the hard limit those that would hinder a daemon. Returns the limit on descriptors.
std::uint64_t lift_soft_limits();

// A family mark is a number that all of a process's descendants inherit, whatever they do to their session, their
// environment or their descriptors. It is kept as the soft RLIMIT_LOCKS, which Linux has not enforced since 2.4.25.
// Only the low 61 bits count.
void set_family_mark(std::uint64_t mark);
void clear_family_mark();
bool has_family_mark(pid_t pid, std::uint64_t mark);

}  // namespace berth::sys
