#include "queue/supervisor/own_attempt.h"

#include <unistd.h>

#include "sys/host.h"
#include "sys/waiting.h"

namespace berth::queue {

std::optional<AttemptFile> OwnAttempt::open_copy() const {
  if (file_.is_at(path_)) return std::nullopt;
  Result<AttemptFile> copy = AttemptFile::open(path_);
  // The file may be a job's of another queue, which has since been made in this folder.
  if (!copy || copy->read().supervisor.value_or(sys::ProcessId()).pid != ::getpid()) return std::nullopt;
  return *std::move(copy);
}

Attempt OwnAttempt::read() const {
  Attempt attempt = file_.read();
  if (const std::optional<AttemptFile> copy = open_copy()) {
    const Attempt copied = copy->read();
    take_over_requests(copied, attempt);
    if (copied.changed_limit) attempt.changed_limit = copied.changed_limit;
  }
  return attempt;
}

void OwnAttempt::record(const Outcome& outcome) const {
  const Ending ending{.time = sys::now(), .outcome = outcome};
  const std::optional<AttemptFile> copy = open_copy();
  while (copy && !copy->mark_end(ending)) sys::sleep_for(Seconds(1));
  while (!file_.mark_end(ending)) sys::sleep_for(Seconds(1));
}

}  // namespace berth::queue
