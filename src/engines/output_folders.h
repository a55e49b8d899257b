// Grid Engine, and Slurm before 23.02, fail a job whose output's folder is missing. So berth makes those folders when
// it submits the job.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "model/job.h"
#include "model/request.h"
#include "requests/dialect.h"

namespace berth::engines {

// Whether the name of one of them has the job's id or a task's index in it. The job must then be held until its id is
// known and they have been made.
bool has_folders_named_by_id(const Request& request);

// Without a number, it makes only the others.
Result<> make_output_folders(const Submission& job, requests::Dialect dialect, std::optional<JobNumber> number);

}  // namespace berth::engines
