// The state of every job that is not over, and the rules by which it changes. Each change is also written to the
// store, so after a commit the two agree; after a failed commit, load() makes them agree again.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "queue/attempt_file.h"
#include "queue/daemon/store.h"
#include "sched/scheduler.h"

namespace berth::queue {

struct LiveJob {
  Job job;  // Its `after` holds only what is not yet met.
  Indices waiting;
  Indices held;
  std::uint32_t running = 0;
  std::uint32_t counted = 0;  // What it adds to its owner's count of waiting tasks.

  [[nodiscard]] bool is_throttled() const {
    return job.array && job.array->throttle > 0 && running >= job.array->throttle;
  }
};

class Ledger {
 public:
  Ledger(Store& store, std::string host) : store_(store), host_(std::move(host)) {}

  Result<> load();

  // Gives the job its number.
  JobNumber add(Job job, const Payload& payload);
  // An attached job can start only while its command is connected.
  void set_connected(JobNumber number, bool connected);
  // These change the waiting tasks that the id covers, and return how many they changed.
  std::uint64_t set_held(const JobId& id, bool held);
  std::uint64_t end_waiting(const JobId& id, const Outcome& outcome, bool owner_knows);

  struct Placement {
    std::vector<Gpu> cards;
    isolate::Cell cell;
    std::string output;
    std::string boot;
  };
  void start(const JobId& id, Placement placement);
  void finish(const JobId& id, const Ending& ending);
  // For a task that was placed, and never started.
  void put_back(const JobId& id);
  // Before each commit: stores the holds, and frees or cancels the jobs whose dependencies have been decided.
  void settle();
  // The jobs that have changed since the last call.
  std::set<JobNumber> take_changed() { return std::exchange(changed_, {}); }

  [[nodiscard]] const LiveJob* find(JobNumber number) const;
  [[nodiscard]] bool is_waiting(const JobId& id) const;
  [[nodiscard]] bool is_connected(JobNumber number) const { return connected_.contains(number); }
  [[nodiscard]] std::vector<JobId> running_under(const JobId& id) const;
  [[nodiscard]] bool is_live(const JobId& id) const { return is_waiting(id) || !running_under(id).empty(); }
  [[nodiscard]] const std::map<JobNumber, LiveJob>& jobs() const { return jobs_; }
  [[nodiscard]] const std::map<JobId, Task>& running() const { return running_; }
  [[nodiscard]] const std::map<uid_t, std::uint64_t>& waiting_by_user() const { return waiting_by_user_; }
  [[nodiscard]] const sched::Scheduler& scheduler() const { return scheduler_; }
  [[nodiscard]] const std::vector<JobNumber>& set_aside() const { return set_aside_; }
  [[nodiscard]] JobNumber last_number() const { return last_number_; }
  // Tells this queue's records from those of any other, on this host or another.
  [[nodiscard]] std::string cluster() const { return "queue-" + store_.queue_id(); }

 private:
  enum class Verdict : std::uint8_t { kOpen, kMet, kNever };

  LiveJob& insert(Job job);
  // To be called after every change to a job. It may remove the job.
  void changed(LiveJob& live);
  void recount(LiveJob& live);
  [[nodiscard]] Task new_task(const Job& job, std::uint32_t index) const;
  Verdict judge(const Dependency& dependency);
  void review(JobNumber dependent, JobNumber target);

  Store& store_;
  std::string host_;
  std::map<JobNumber, LiveJob> jobs_;
  std::map<JobId, Task> running_;
  sched::Scheduler scheduler_;
  std::map<uid_t, std::uint64_t> waiting_by_user_;
  std::unordered_map<JobNumber, std::set<JobNumber>> dependents_;
  std::set<std::pair<JobNumber, JobNumber>> to_review_;  // A dependent, and a job that it depends on.
  std::set<JobNumber> unstored_holds_;
  std::set<JobNumber> connected_;
  std::set<JobNumber> changed_;
  std::vector<JobNumber> set_aside_;
  JobNumber last_number_ = 0;
};

}  // namespace berth::queue
