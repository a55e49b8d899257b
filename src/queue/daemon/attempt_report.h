// What an attempt file says has become of its task. queue/attempt_file.h has the rules that this follows.
#pragma once

#include <optional>

#include "lifecycle/events.h"
#include "model/job.h"
#include "queue/attempt_file.h"

namespace berth::queue {

struct AttemptEvidence {
  std::optional<Attempt> attempt;  // Nothing if the file is missing.
  bool is_locked = false;          // Somebody else held the lock just before the file was read.
  bool is_from_this_boot = true;
};

// Returns nothing while somebody is still responsible for the task.
std::optional<lifecycle::Event> report_from(const JobId& id, const AttemptEvidence& evidence);

lifecycle::StopRequests stop_requests_in(const JobId& id, const Attempt& attempt);

}  // namespace berth::queue
