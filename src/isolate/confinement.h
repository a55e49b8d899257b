// Finding out what this machine can enforce, and where jobs' cgroups go.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "isolate/cgroup.h"
#include "isolate/user_manager.h"
#include "sys/fd.h"

namespace berth::isolate {

struct Confinement {
  Cgroup top;  // Jobs' cgroups are its children.
  bool limits_memory = false;
  std::string why_none;
  UserManager user_manager = UserManager::kIrrelevant;
  // Under systemd, `top` is sure to exist only while some process holds a copy of this. See SystemdScope.
  sys::Fd lease;

  // Whether a job's owner can have its processes moved out, so that its cards must not be numbered from 0.
  [[nodiscard]] bool can_be_left() const { return user_manager == UserManager::kReachable; }
  // Whether somebody has stopped the scope that held `top`, so that a new one is needed.
  [[nodiscard]] bool has_lapsed() const;
};

// The settings of berth.toml that bear on it.
struct ConfinementSettings {
  std::string isolation = "auto";  // Or "cgroup2", "cgroup1" or "none".
  // The parent of berth's cgroups, from the top of the hierarchy. If it is empty, that is a delegated scope under
  // systemd, and otherwise the top itself.
  std::string cgroup;
  bool hide_user_manager = true;
};

// Tries cgroup v2 with BPF, then v1, by making and removing a trial cgroup under a cgroup called `name`. It fails only
// if the settings name a mechanism that does not work, or if systemd refuses a scope.
Result<Confinement> find_confinement(const ConfinementSettings& settings, std::string_view name);

// If this process is in a job's cgroup under any cgroup with the name of `top`, takes it out, so that it does not end
// with that job.
Result<> leave_job_cgroups(const Cgroup& top);

struct Mounts {
  std::string unified;
  std::string devices;
  std::string freezer;
  std::string systemd;  // The v1 hierarchy called name=systemd.
};
// From the text of /proc/self/mountinfo.
Mounts find_cgroup_mounts(std::string_view mountinfo);

}  // namespace berth::isolate
