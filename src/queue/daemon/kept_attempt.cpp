#include "queue/daemon/kept_attempt.h"

#include "sys/process.h"

namespace berth::queue {

Result<KeptAttempt> KeptAttempt::open(std::string path, const JobId& id) {
  AttemptFile file = TRY(AttemptFile::open(path));
  KeptAttempt kept(std::move(path), id, std::move(file));
  kept.known_ = kept.file_.read();
  return kept;
}

const Attempt& KeptAttempt::read() {
  const auto is_for_task = [this](const Attempt& attempt) { return attempt.task.empty() || attempt.task == task_; };
  Attempt now = file_.read();
  is_written_over_ = known_.recognised && is_for_task(known_) && !(now.recognised && is_for_task(now));
  if (!is_written_over_) return known_ = std::move(now);
  // The mark of the start may be what was lost, and a task must never run twice.
  known_.started = true;
  // The supervisor goes on appending, to whatever is there.
  if (now.task.empty() && now.ending) known_.ending = std::move(now.ending);
  return known_;
}

AttemptEvidence KeptAttempt::examine() {
  // Whether a supervisor is left is settled first, since the file cannot change once there is none.
  bool is_locked = !file_.try_lock();
  if (known_.is_copy) is_locked = known_.supervisor && sys::is_running(*known_.supervisor);
  return {.attempt = read(), .is_locked = is_locked};
}

Result<> KeptAttempt::request_stop(lifecycle::StopKind kind, const std::string& words) {
  read();
  std::optional<std::string>& request = request_of_kind(known_.requests, kind);
  if (request) return {};
  TRY(file_.mark_stop(kind, words));
  request = words;
  if (copy_) TRY(copy_->mark_stop(kind, words));
  return {};
}

Result<> KeptAttempt::change_limit(Seconds limit) {
  TRY(file_.mark_limit(limit));
  known_.changed_limit = limit;
  if (copy_) TRY(copy_->mark_limit(limit));
  return {};
}

Result<bool> KeptAttempt::restore() {
  read();
  const bool was_written_over = is_written_over_;
  if (was_written_over) TRY(file_.rewrite(known_));
  if (file_.is_at(path_) || (copy_ && copy_->is_at(path_) && copy_->read().recognised)) return was_written_over;
  // The supervisor marks the start only in its own file.
  Attempt copied = known_;
  copied.started = true;
  TRY(AttemptFile::write_copy(path_, copied));
  AttemptFile copy = TRY(AttemptFile::open(path_));
  // If this daemon has only ever had a copy, the supervisor will write to the new one alone.
  if (known_.is_copy) {
    file_ = std::move(copy);
  } else {
    copy_ = std::move(copy);
  }
  return true;
}

}  // namespace berth::queue
