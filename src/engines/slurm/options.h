#pragma once

#include "base/result.h"
#include "model/request.h"

namespace berth::engines::slurm {

// The options of sbatch, srun or salloc that make the request. A type of GPU is looked up among the cluster's,
// for which the job's `script` may name a partition.
Result<Strings> options_for(const Request& request, std::string_view script = "");

}  // namespace berth::engines::slurm
