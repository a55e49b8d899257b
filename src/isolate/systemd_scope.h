// Where systemd is process 1 it owns the cgroup tree, and other programs may make cgroups only below a unit that it has
// delegated to them. berth asks for a transient scope.
//
// The service's own delegated cgroup would not do. Jobs outlive the daemon, and once a cgroup hands the memory
// controller to its children, systemd can no longer start a new daemon in it.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/result.h"
#include "sys/fd.h"

namespace berth::isolate {

// systemd removes a scope when its last process ends, so one idle process holds it open between jobs.
struct SystemdScope {
  std::string cgroup;  // From the top of the hierarchy, as in "system.slice/berth-1f-07c2.scope".
  pid_t holder = 0;
  // The holder ends when every copy of this is closed. It becomes readable if the holder is killed.
  sys::Fd lease;
};

bool systemd_is_init();

// Starts a new scope with Delegate=yes, whose name is `stem` and a random number.
Result<SystemdScope> start_delegated_scope(std::string_view stem);

}  // namespace berth::isolate
