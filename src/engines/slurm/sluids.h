// From a SLUID to the job's number, by which berth and its history know it.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "model/record.h"

namespace berth::engines::slurm {

// One attempt of one job.
struct JobRun {
  std::string job;     // "12", or "12_3" for a task of an array.
  std::string number;  // The task's own.
  std::uint32_t attempt = 0;
  std::optional<Time> started;
  std::optional<Time> ended;
  bool is_latest = true;  // If not, the number now means a later attempt, or another job.

  // Whether a hook or a log made the record of this run.
  [[nodiscard]] bool has_made(const Record& record) const;
};

// It asks the controller, and then slurmdbd.
Result<JobRun> run_with_sluid(const std::string& sluid);

}  // namespace berth::engines::slurm
