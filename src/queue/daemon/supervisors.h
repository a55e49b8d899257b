// The daemon's side of its supervisors: it hands them tasks, finds those of an earlier daemon again, and reads from the
// attempt files what became of each task. It decides nothing, and only reports.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "isolate/cgroup.h"
#include "lifecycle/events.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/attempt_file.h"
#include "queue/channel.h"
#include "queue/daemon/job.h"
#include "queue/daemon/kept_attempt.h"
#include "queue/home.h"
#include "queue/order.h"
#include "sys/event_loop.h"
#include "sys/process.h"
#include "sys/process_handle.h"

namespace berth::queue {

// The functions that have the same names in Runner are described there.
class Supervisors {
 public:
  // A locked attempt file, and a supervisor that is reserved for it.
  struct Slot {
    AttemptFile attempt;
    std::uint64_t supervisor = 0;
  };

  Supervisors(sys::EventLoop& loop, const Home& home) : loop_(loop), home_(home) {}

  Result<Slot> prepare(const JobId& id);
  // `descriptors` are those that Order describes, without the attempt file.
  void launch(Slot slot, const Order& order, const std::vector<int>& descriptors);
  void abandon(Slot slot, const JobId& id);
  lifecycle::StopRequests adopt(const RunningTask& task);
  Result<> ask_to_stop(const JobId& id, lifecycle::StopKind kind, const std::string& words);
  void sweep(const RunningTask& task);
  [[nodiscard]] bool has_reports() const { return !reports_.empty(); }
  std::map<JobId, lifecycle::Event> take_reports() { return std::exchange(reports_, {}); }
  void remove_files(const JobId& id, bool runs_again);

  // An adopted supervisor has no line to this daemon, and may have finished a moment ago. This finds out at once.
  void check_adopted();
  Result<> signal(const JobId& id, int signal, SignalScope scope);
  // Writes a new time limit into the attempt file. queue.db has the last word: if that is never told of the limit,
  // adopt() takes it back.
  Result<> change_limit(const JobId& id, std::optional<Seconds> limit);
  // Does nothing if the task's first process has yet to start.
  void send_guest(const JobId& id, std::int32_t ticket) const;
  // What the task's attempt file says now.
  [[nodiscard]] Attempt attempt_of(const JobId& id) const;
  // Puts right the attempt files that have been deleted or written over, and returns how many that was since the last
  // call.
  std::size_t restore_attempt_files();
  // Whether the task is still being watched, so that its processes may be there.
  [[nodiscard]] bool is_watching(const JobId& id) const { return watched_.contains(id); }
  // The watched tasks, by the pid of their supervisors.
  [[nodiscard]] std::map<pid_t, JobId> tasks_by_pid() const;
  // Removes the files that were kept for the next tasks, when the daemon stops.
  void tidy();

 private:
  struct Supervisor {
    Channel channel;
    sys::ProcessId process;
    std::optional<JobId> job;
    bool reserved = false;
    sys::EventLoop::Watch watch;
  };
  struct WatchedTask {
    isolate::Cgroup cgroup;
    bool is_from_this_boot = true;
    // Reading it also refreshes what is remembered of it.
    mutable std::optional<KeptAttempt> attempt;
    std::optional<sys::ProcessHandle> adopted;  // Its supervisor, if an earlier daemon started that.
    sys::EventLoop::Watch watch;
  };

  // Has `write` add to the attempt file, and wakes the supervisor.
  Result<> tell_supervisor(const JobId& id, const std::function<Result<>(KeptAttempt&)>& write);
  Result<AttemptFile> make_attempt_file(const JobId& id);
  Result<std::uint64_t> reserve_supervisor();
  void make_idle(Supervisor& supervisor);
  void handle_message(std::uint64_t key);
  // Reads the attempt file, and either reports on the task or arranges to examine it again.
  void examine(const JobId& id, const std::string& obstacle = "");
  void examine_later(const JobId& id);
  void examine_when_ended(const JobId& id, const std::optional<sys::ProcessId>& supervisor);
  void drop_spare_files();

  sys::EventLoop& loop_;
  const Home& home_;
  std::uint64_t last_key_ = 0;
  std::map<std::uint64_t, Supervisor> supervisors_;
  std::map<JobId, WatchedTask> watched_;
  std::map<JobId, lifecycle::Event> reports_;
  std::set<JobId> cleared_by_supervisor_;  // The ended tasks that have only their attempt file left.
  Strings spare_files_;                    // Attempt files that are kept a moment, for the next tasks.
  std::size_t files_restored_ = 0;
  sys::EventLoop::Watch dismissal_;
};

}  // namespace berth::queue
