// The cluster's settings, on a host that may have no slurm.conf because Slurm's commands fetch it for themselves.
#pragma once

#include <optional>
#include <string>

namespace berth::engines::slurm {

// In lower case. It is empty if this host has no Slurm, or Slurm does not answer.
std::string cluster_name();
// Whether the cluster is set up to hide other jobs' cards. It is nothing if that cannot be found out.
std::optional<bool> is_set_to_confine();

}  // namespace berth::engines::slurm
