// From a SLUID to the job's number, by which berth and its history know it.
#pragma once

#include <string>

#include "base/result.h"
#include "engines/job_run.h"

namespace berth::engines::slurm {

// It asks the controller, and then slurmdbd.
Result<JobRun> run_with_sluid(const std::string& sluid);

}  // namespace berth::engines::slurm
