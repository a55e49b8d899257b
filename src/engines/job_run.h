#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "model/record.h"

namespace berth::engines {

// One attempt of one job.
struct JobRun {
  std::string engine;
  std::string job;     // "12", or "12_3" for a task of an array.
  std::string number;  // The task's own.
  std::uint32_t attempt = 0;
  std::optional<Time> started;
  std::optional<Time> ended;
  bool is_latest = true;  // If not, the number now means a later attempt, or another job.

  // Whether a hook or a log made the record of this run.
  [[nodiscard]] bool has_made(const Record& record) const;
};

}  // namespace berth::engines
