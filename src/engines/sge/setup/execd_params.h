// From 9.1, Open Cluster Scheduler moves each job into a systemd scope of its own, out of the cgroup that confines it.
// So a GPU host's execd_params must turn that off.
#pragma once

#include <string>

#include "engines/sge/applied.h"
#include "engines/sge/qconf.h"
#include "engines/sge/setup/plan.h"

namespace berth::engines::sge {

// `own` is the host's configuration, which the caller stores if these return true.
bool plan_execd_params(const std::string& host, const Listing& global, Listing& own, Applied& applied, Plan& plan);
// Parameters that the site has added since are kept.
bool restore_execd_params(const std::string& host, const Listing& global, Listing& own, const Applied& applied,
                          Plan& plan);

}  // namespace berth::engines::sge
