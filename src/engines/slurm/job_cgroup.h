// What a running job's own cgroup lets it open. This is the only evidence of its cards and its confinement that does
// not pass through Slurm's configuration, and only root can take it.
//
// The job's processes are found as the descendants of its slurmstepd, and their cgroup is read from /proc. Nothing that
// the job's owner can set is believed, and no layout of Slurm's cgroups is assumed but that "step_*" is below the job.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "engines/slurm/allocation.h"
#include "engines/slurm/node.h"

namespace berth::engines::slurm {

// Nothing while the job has no process on this node.
std::optional<CardAccess> access_of_job(const std::string& job, const std::string& node, const NodeFacts& facts);

struct StepPlace {
  std::uint32_t number = 0;
  std::string cgroup;  // A process that joins this has the step's limits.
};
// Nothing unless the process belongs to a numbered step of the job, and is in that step's cgroup.
std::optional<StepPlace> step_of_process(pid_t pid, const std::string& job);
Result<CardAccess> try_cards_from(const std::string& cgroup, const NodeFacts& facts);

// The job whose slurmstepd started this process, for its owner's own use. Nothing if there is none to be seen.
std::optional<std::string> job_of_own_step();

// Moves this process to where Slurm keeps what outlives slurmd, if there is such a place. On cgroup v2, systemd cannot
// restart a service that has handed controllers to its child cgroups while a process is left in one of them.
void leave_slurmds_cgroup();

}  // namespace berth::engines::slurm
