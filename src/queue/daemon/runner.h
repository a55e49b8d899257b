// The daemon's side of its supervisors: it hands them tasks, finds those of an earlier daemon again, and reads from the
// attempt files how each task ended.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "queue/attempt_file.h"
#include "queue/channel.h"
#include "queue/daemon/store.h"
#include "sys/event_loop.h"

namespace berth::queue {

class Runner {
 public:
  // A task that nobody runs any more. It stays on the list until the daemon has committed it.
  struct Over {
    std::optional<Ending> ending;  // Nothing if it never started.
    std::string obstacle;
  };

  // A locked attempt file, and a supervisor that is kept for it.
  struct Slot {
    AttemptFile attempt;
    std::uint64_t supervisor = 0;
  };

  Runner(sys::EventLoop& loop, const Home& home) : loop_(loop), home_(home) {}

  // All that can fail for want of space or processes. It comes before the commit, so that a task whose file is missing
  // can never be taken for one that did not start.
  Result<Slot> prepare(const JobId& id);
  // After the commit. `descriptors` are those that Order describes, without the attempt file.
  void launch(Slot slot, const Order& order, const std::vector<int>& descriptors);
  // After a commit that failed.
  void abandon(Slot slot, const JobId& id);
  // For a task that an earlier daemon launched.
  void adopt(const Task& task);
  // Adopted supervisors have no line to this daemon, and may have finished a moment ago.
  void check_adopted();
  Result<> cancel(const JobId& id, const std::string& user);
  Result<> requeue(const JobId& id, const std::string& user);
  Result<> signal(const JobId& id, int signal, SignalScope scope);
  // What its attempt file says now.
  [[nodiscard]] Attempt attempt_of(const JobId& id) const;
  // Of the tasks that are running, by pid.
  [[nodiscard]] std::map<pid_t, JobId> supervisors() const;

  [[nodiscard]] const std::map<JobId, Over>& over() const { return over_; }
  // The store now has what became of the task, so its files can go. It must not have been placed again meanwhile.
  void forget(const JobId& id, bool runs_again);
  // For a daemon that stops: removes the files that were kept for the next tasks.
  void tidy();

 private:
  struct Supervisor {
    Channel channel;
    sys::ProcessId process;
    std::optional<JobId> job;
    bool reserved = false;
    sys::EventLoop::Watch watch;
  };
  struct Run {
    isolate::Cgroup cgroup;
    bool from_this_boot = true;
    std::optional<sys::ProcessHandle> adopted;  // Its supervisor, if an earlier daemon started that.
    sys::EventLoop::Watch watch;
  };

  Result<std::uint64_t> reserve_supervisor();
  void rest(Supervisor& supervisor);
  void hear(std::uint64_t key);
  void examine(const JobId& id, const std::string& obstacle = "");
  void examine_later(const JobId& id);
  void conclude(const JobId& id, Over over);
  // Attempt files are kept a moment, for the next tasks.
  void drop_spare_files();

  sys::EventLoop& loop_;
  const Home& home_;
  std::uint64_t last_key_ = 0;
  std::map<std::uint64_t, Supervisor> supervisors_;
  std::map<JobId, Run> runs_;
  std::map<JobId, Over> over_;
  Strings spare_files_;
  sys::EventLoop::Watch dismissal_;
};

}  // namespace berth::queue
