// `berth update` on Slurm.
#pragma once

#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "model/job.h"
#include "model/request.h"

namespace berth::engines::slurm {

// `amended` is the job with the options applied.
Result<> alter_job(const JobId& id, const Submission& amended, const std::vector<GivenOption>& options);

}  // namespace berth::engines::slurm
