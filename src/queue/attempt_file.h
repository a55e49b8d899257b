// How the daemon and a job's supervisor talk. Either can be killed or upgraded at any moment, so all that matters is in
// one file for each running task, to which they append lines:
//
//   berth-attempt 1
//   task ID                                  by the daemon, with the first line
//   supervisor PID TICKS                     by the daemon, before it hands the task over
//   start                                    by the supervisor, before the job's process exists
//   process PID TICKS                        by that process, before it runs anything of the user's
//   cancel USER                              by the daemon
//   requeue USER                             by the daemon
//   preempt REASON...                        by the daemon
//   over-share REASON...                     by the daemon
//   limit SECONDS                            by the daemon, to change the time limit; the last counts, and 0 is none
//   copy                                     by the daemon, in a file that stands in for one that was deleted
//   end TIME STATE CODE SIGNAL REASON...     by the supervisor, when the job's last process is gone; "-" is unknown
//
// A line counts only with its newline, and an unknown one is skipped. The daemon locks the file before it commits the
// attempt, and the lock goes with the descriptor to the supervisor, so it is never free in between. Then:
//
//   an end line             that is the outcome
//   locked                  somebody is still responsible
//   unlocked, no start      nothing of the user's ran, and the task may wait again
//   unlocked, started       LOST
//
// A copy has no lock, and counts as locked for as long as its supervisor lives. That supervisor reads requests from
// the copy and appends the end to it, as well as using its own file.
//
// Nothing here is synced, so after a reboot only an end line is believed, and only in a file that names no
// other task.
//
// A result renamed into place would need a new file, which a full disk refuses at the worst moment. Unless the limit
// is changed very often, these lines stay under 1 KiB, within the block that the first one took, and cost no inode.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "base/time.h"
#include "lifecycle/ending.h"
#include "lifecycle/events.h"
#include "model/job.h"
#include "sys/fd.h"
#include "sys/process.h"

namespace berth::queue {

using lifecycle::Ending;

// So many lines still leave room for the end in what is read of the file.
constexpr std::uint32_t kMostLimitChanges = 1000;

struct Attempt {
  bool recognised = false;  // It has a first line of this version.
  std::string task;
  std::optional<sys::ProcessId> supervisor;
  bool started = false;
  std::optional<sys::ProcessId> process;
  lifecycle::StopRequests requests;
  std::optional<Ending> ending;
  bool is_copy = false;
  std::optional<Seconds> changed_limit;  // Zero if the limit was lifted.
  std::uint32_t limit_changes = 0;
};
Attempt parse_attempt(std::string_view text);
std::optional<std::string>& request_of_kind(lifecycle::StopRequests& requests, lifecycle::StopKind kind);
// Adds to `attempt` each request to stop that `copy` has.
void take_over_requests(const Attempt& copy, Attempt& attempt);

class AttemptFile {
 public:
  // A new file, locked.
  static Result<AttemptFile> create(const std::string& path, const JobId& id);
  // The same, out of the file of a task that is over. On some file systems, making a file costs more with each one that
  // was deleted in the last seconds.
  static Result<AttemptFile> reuse(const std::string& old_path, const std::string& path, const JobId& id);
  static Result<AttemptFile> open(const std::string& path);
  // Puts a new file at the path, which says what `attempt` does and that it is a copy.
  static Result<> write_copy(const std::string& path, Attempt attempt);
  explicit AttemptFile(sys::Fd file) : file_(std::move(file)) {}

  // False if somebody else holds the lock. It lasts until every copy of the descriptor is closed.
  [[nodiscard]] bool try_lock() const;
  [[nodiscard]] Attempt read() const;
  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] bool is_at(const std::string& path) const;
  // Replaces what the file says, which somebody has written over.
  [[nodiscard]] Result<> rewrite(const Attempt& attempt) const;

  [[nodiscard]] Result<> mark_supervisor(const sys::ProcessId& supervisor) const;
  [[nodiscard]] Result<> mark_start() const;
  [[nodiscard]] Result<> mark_process(const sys::ProcessId& process) const;
  [[nodiscard]] Result<> mark_stop(lifecycle::StopKind kind, std::string_view words) const;
  [[nodiscard]] Result<> mark_limit(Seconds limit) const;
  [[nodiscard]] Result<> mark_end(const Ending& ending) const;

 private:
  [[nodiscard]] Result<> append(std::string_view line) const;

  sys::Fd file_;
};

}  // namespace berth::queue
