// The daemon's hold on a running task's attempt file. It keeps the file open and remembers what it said, so that the
// task can still be stopped and its outcome recorded if somebody deletes the file or writes over it.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/result.h"
#include "base/time.h"
#include "lifecycle/events.h"
#include "model/job.h"
#include "queue/attempt_file.h"
#include "queue/daemon/attempt_report.h"

namespace berth::queue {

class KeptAttempt {
 public:
  // It has a descriptor of its own, which does not share the lock of the supervisor's.
  static Result<KeptAttempt> open(std::string path, const JobId& id);

  // What the file says or, if it has been written over, what it said.
  const Attempt& read();
  // If the lock is free, this takes it, and the file cannot change until this object has gone.
  AttemptEvidence examine();
  Result<> request_stop(lifecycle::StopKind kind, const std::string& words);
  // Zero lifts the limit.
  Result<> change_limit(Seconds limit);
  // Makes sure that the next daemon finds the same at the path. Returns whether anything had to be put right.
  Result<bool> restore();

 private:
  KeptAttempt(std::string path, const JobId& id, AttemptFile file)
      : path_(std::move(path)), task_(to_string(id)), file_(std::move(file)) {}

  std::string path_;
  std::string task_;
  AttemptFile file_;
  std::optional<AttemptFile> copy_;  // It stands at the path in place of a file that was deleted.
  Attempt known_;
  bool is_written_over_ = false;
};

}  // namespace berth::queue
