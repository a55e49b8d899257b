#include "queue/daemon/attempt_report.h"

namespace berth::queue {
namespace {

// Files are reused and never synced, so after a reboot one can hold what an earlier task wrote.
bool belongs_to(const Attempt& attempt, const JobId& id) {
  return attempt.task.empty() || attempt.task == to_string(id);
}

}  // namespace

std::optional<lifecycle::Event> report_from(const JobId& id, const AttemptEvidence& evidence) {
  namespace event = lifecycle::event;
  const std::optional<Attempt>& attempt = evidence.attempt;
  if (attempt && attempt->ending && belongs_to(*attempt, id)) return event::Ended{*attempt->ending};
  if (!evidence.is_from_this_boot) return event::Vanished{"the machine restarted while it ran"};
  if (attempt && evidence.is_locked) return std::nullopt;
  if (!attempt || !attempt->recognised || !belongs_to(*attempt, id))
    return event::Vanished{"its attempt file is missing or damaged"};
  return event::SupervisorLost{.had_started = attempt->started};
}

lifecycle::StopRequests stop_requests_in(const JobId& id, const Attempt& attempt) {
  if (!belongs_to(attempt, id)) return {};
  return attempt.requests;
}

}  // namespace berth::queue
