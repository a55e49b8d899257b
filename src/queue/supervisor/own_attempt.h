// A supervisor's attempt file, and the copy that the daemon puts in its place if somebody deletes it.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "lifecycle/events.h"
#include "model/job.h"
#include "queue/attempt_file.h"

namespace berth::queue {

class OwnAttempt {
 public:
  OwnAttempt(AttemptFile file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  [[nodiscard]] const AttemptFile& file() const { return file_; }
  // What the file says, with whatever the daemon has asked for in the copy.
  [[nodiscard]] Attempt read() const;
  // The result exists nowhere else, so this does not give up.
  void record(const Outcome& outcome) const;

 private:
  [[nodiscard]] std::optional<AttemptFile> open_copy() const;

  AttemptFile file_;
  std::string path_;
};

}  // namespace berth::queue
