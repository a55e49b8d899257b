// Finding out what this machine can enforce.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "isolate/cell.h"

namespace berth::isolate {

struct Confinement {
  Cell top;  // Jobs' cells are its children.
  bool limits_memory = false;
  std::string why_none;
};

// Tries cgroup v2 with BPF, then v1, by making and removing a trial cell under `relative_path`, which counts from the
// top of the hierarchy. `wanted` is "auto", "cgroup2", "cgroup1" or "none"; only naming a mechanism can fail.
//
// That place is outside the cgroup of whoever started berth. Inside a service's cgroup, systemd would kill the jobs
// with the service, or rewrite their device rules at a reload.
Result<Confinement> find_confinement(std::string_view wanted, std::string_view relative_path);

// If this process is in one of the cells under `top`, takes it out, so that it does not end with that job.
Result<> leave_cells(const Cell& top);

struct Mounts {
  std::string unified;
  std::string devices;
  std::string freezer;
};
// From the text of /proc/self/mountinfo.
Mounts find_cgroup_mounts(std::string_view mountinfo);

}  // namespace berth::isolate
