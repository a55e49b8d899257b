// What slurmd runs on a node. They call no command of Slurm's and use no network.
#pragma once

#include <string>

#include "base/result.h"
#include "queue/home.h"

namespace berth::engines::slurm {

// Each returns what to print. They read slurmd's variables from the environment.
Result<std::string> prolog(const queue::Home& home);
Result<std::string> epilog(const queue::Home& home);
// Runs as the job's owner, and gives each task BERTH_JOB_ID and BERTH_GPU_UUIDS.
Result<std::string> task_prolog(const queue::Home& home);

}  // namespace berth::engines::slurm
