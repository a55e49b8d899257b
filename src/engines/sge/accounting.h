#pragma once

#include <optional>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "model/job.h"
#include "model/record.h"

namespace berth::engines::sge {

// Grid Engine's accounting file, which alone knows how a job that it killed has ended. The file only grows, so it is
// read from its end. Open Cluster Scheduler's is accounting.jsonl, and a cell that has changed form has both.

bool has_accounting();
// Every attempt of every task, the oldest first. `since` is the submission time that the job has now, if that is known.
Result<std::vector<Record>> accounted_attempts(JobNumber job, std::optional<Time> since);

// Tells the user if the success of any of them rests on a row that may be wrong. Returns whether it did.
bool tell_of_doubtful_success(const std::vector<Record>& tasks);

struct Completion {
  std::vector<Record> records;  // Those that it could add to.
  std::vector<Error> troubles;  // One for each row about them that makes no sense.
};
Completion complete(const std::vector<Record>& records);

}  // namespace berth::engines::sge
