// Drives every task through the state machine of lifecycle/task.h. It feeds the machine events, has the ledger record
// what comes out, commits, and then carries out the effects that had to wait for the commit.
//
// It reaches the outside only through a Clock, a Runner and a Machine, so its tests run in one process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "lifecycle/events.h"
#include "lifecycle/task.h"
#include "model/job.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/job.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/machine.h"
#include "queue/daemon/runner.h"
#include "queue/daemon/store.h"
#include "queue/daemon/task_payloads.h"
#include "sched/scheduler.h"
#include "sched/situation.h"
#include "sys/host.h"

namespace berth::queue {

class Dispatcher {
 public:
  Dispatcher(Store& store, Ledger& ledger, Runner& runner, Machine& machine, const Clock& clock)
      : store_(store), ledger_(ledger), runner_(runner), machine_(machine), clock_(clock) {}

  // Takes up the running tasks, after the ledger has been loaded.
  void adopt_running_tasks();

  // These act on the tasks that the id covers, and return how many there were. A commit must follow.
  Result<std::uint64_t> cancel(const JobId& id, const std::string& user);
  Result<std::uint64_t> requeue(const JobId& id, const std::string& user);
  void stop_for_share(const JobId& id, std::string reason);
  // Feeds in what the runner has reported. collect() does so too, but a command should act on tasks as they are now.
  void take_reports();

  // The steps of a turn, in order.

  // Feeds in all that has happened to running tasks: reports, faults of their cards, and deadlines.
  void collect();
  // Brings the running tasks' steps up to date, for somebody who is about to ask.
  void look_at_steps();
  // Gives cards to whatever can start now.
  void place();
  // If this fails, nothing since the last commit has happened, and reload() must be called.
  Result<> commit();
  Result<> reload();
  // Launches the tasks that were placed, and removes the files of those that ended.
  void carry_out();

  // No task is placed for a while after a start or a commit has failed.
  [[nodiscard]] bool is_backing_off() const { return clock_.instant() < back_off_until_; }
  // Why no job can start, while that is so. It is empty otherwise.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  [[nodiscard]] Deadlines deadlines() const;
  [[nodiscard]] sched::Situation situation() const;

 private:
  // The one way in which the state of a task that holds a grant changes. It fails, and changes nothing, if the event is
  // refused or a request to stop cannot be written down.
  Result<> feed(const JobId& id, const lifecycle::Event& event);
  Result<std::uint64_t> feed_each_running(const JobId& id, const lifecycle::Event& event);
  // For events whose failure nobody waits to hear of. One that fails comes again in the next turn.
  void feed_or_retry(const JobId& id, const lifecycle::Event& event);
  void check_cards_of(const RunningTask& task);
  // Returns false if the rest of the scheduler's plan no longer holds.
  Result<bool> place_one(const sched::Start& start);
  void back_off(const std::string& obstacle);

  Store& store_;
  Ledger& ledger_;
  Runner& runner_;
  Machine& machine_;
  const Clock& clock_;
  TaskPayloads payloads_{store_};

  // The effects that wait for the commit.
  std::vector<JobId> to_launch_;
  std::vector<JobId> to_remove_;

  std::string obstacle_;
  sys::Instant back_off_until_;
  sys::Instant place_again_at_;
};

}  // namespace berth::queue
