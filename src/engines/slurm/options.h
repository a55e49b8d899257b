#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "model/request.h"

namespace berth::engines::slurm {

// The options of sbatch, srun or salloc that make the request. A type of GPU is looked up among the cluster's,
// for which the job's `script` may name a partition.
Result<Strings> options_for(const Request& request, std::string_view script = "");
// The value of --gres for the request's GPUs, and that of --dependency for its dependencies, which may be empty.
Result<std::string> gres_for(const Request& request, std::string_view script);
Result<std::string> dependency_for(const Request& request);

// The variables to unset for Slurm's command, since they would ask for GPUs a second time. A job that was given
// --gpus-per-node has one of them.
Strings variables_overridden_by(const Request& request);

}  // namespace berth::engines::slurm
