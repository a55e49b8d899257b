#pragma once

#include "model/record.h"

namespace berth::engines::sge {

// Grid Engine's accounting file, which alone knows how a job that it killed has ended. The file only grows, so it is
// read from its end.

bool has_accounting();
// Every attempt of every task, the oldest first. `since` is the submission time that the job has now, if that is known.
std::vector<Record> accounted_attempts(JobNumber job, std::optional<Time> since);
// Those of the records that it could add to.
std::vector<Record> complete(const std::vector<Record>& records);

}  // namespace berth::engines::sge
