// Values of a request, written as qsub and qrsh take them.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "model/array.h"
#include "model/request.h"

namespace berth::requests {

// Grid Engine refuses some characters and words in a job's name, and a digit at its start. This replaces or escapes
// them with "_".
std::string qsub_job_name(std::string_view name);

// Turns a file name with Slurm's placeholders, such as "%j.out", into one with Grid Engine's, such as "$JOB_ID.out".
Result<std::string> qsub_file_name(std::string_view pattern, bool is_array);

// The value of -t, such as "2-20:2". It fails for indices that are not one range from 1 or later.
Result<std::string> qsub_task_range(const Array& array);

// The value of -a, such as "202603020915.00", in local time.
std::string qsub_time(Time time);

}  // namespace berth::requests
