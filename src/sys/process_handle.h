// Signalling and waiting for a process that need not be a child.
#pragma once

#include <sys/types.h>

#include <optional>
#include <utility>

#include "base/result.h"
#include "base/time.h"
#include "sys/fd.h"
#include "sys/host.h"
#include "sys/process.h"

namespace berth::sys {

// Refers to one process, even after its pid has been reused. It holds a pidfd. Linux before 5.3 has none, and there it
// compares the process's start time in /proc before each signal, and polls for its end.
class ProcessHandle {
 public:
  // How long the end of a process can go unnoticed where there is no pidfd.
  static constexpr Millis kPollInterval{50};

  // The process that has this pid now.
  static Result<ProcessHandle> open(pid_t pid);
  // Fails if that process has ended.
  static Result<ProcessHandle> open(const ProcessId& id);

  // Does nothing once the process has ended.
  void send_signal(int signal) const;
  [[nodiscard]] bool has_ended() const;
  // Returns false if the deadline came first.
  // NOLINTNEXTLINE(modernize-use-nodiscard): some callers only give the process time.
  bool wait(std::optional<Instant> deadline = std::nullopt) const;
  // Becomes readable when the process ends. It is -1 where there is no pidfd, and has_ended() must then be polled.
  [[nodiscard]] int fd() const { return pidfd_.get(); }

 private:
  ProcessHandle(ProcessId id, Fd pidfd) : id_(id), pidfd_(std::move(pidfd)) {}

  ProcessId id_;
  Fd pidfd_;
};

}  // namespace berth::sys
