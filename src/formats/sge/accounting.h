#pragma once

#include <optional>
#include <string_view>

#include "base/result.h"
#include "model/job.h"
#include "model/record.h"

namespace berth::formats::sge {

// The note of a row that this may be true of. It happens where the parallel environment has control_slaves, and no task
// ran on the master host.
constexpr std::string_view kDoubtfulSuccess =
    "its success is known only from accounting, where Open Cluster Scheduler up to 9.1.4 can give a failed parallel "
    "job the exit code 0";

// A line of common/accounting or common/accounting.jsonl, as a record without cards. Nothing for a comment, a task of a
// parallel job, or a line that is not yet whole. A time that makes no sense is an error.
Result<std::optional<Record>> read_accounting_line(std::string_view line);

// The job that a line is about, at a small part of the cost of reading the line.
std::optional<JobNumber> job_of_accounting_line(std::string_view line);

// What a shepherd's exit code or the `failed` column means, for a job whose command did not end by itself.
Outcome outcome_of_failure(int failed);

}  // namespace berth::formats::sge
