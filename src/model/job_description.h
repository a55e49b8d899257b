// The answer of `show`.
#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "model/job.h"
#include "model/record.h"
#include "model/request.h"
#include "model/sweep.h"

namespace berth {

struct JobDescription {
  // Anybody may see these. For a whole array, the record has the array's id and times, and no cards.
  Record record;
  std::optional<TaskCounts> tasks;  // Only for a whole array.

  // Only the owner and root see the rest, and only for as long as it is kept.
  std::optional<Request> request;
  Strings command;  // For a script, its path and its arguments.
  std::string folder;
  Parameters parameters;  // Of one task of a sweep.
  Strings swept;          // The names of the parameters of a whole sweep.
  std::string output;
  std::string errors;      // Empty if they follow the output.
  std::string notice_log;  // Empty unless a notice has printed something, or has failed.
};

}  // namespace berth
