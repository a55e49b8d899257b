// The state of every job that is not over, and the rules by which it changes. Each change is also written to the
// store, at the latest by settle(), so after a commit the two agree; after a failed commit, load() makes them agree
// again.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/settings.h"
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

sched::Waiting as_waiting(const Job& job);

class Ledger {
 public:
  Ledger(Store& store, std::string host, const config::Settings& settings)
      : store_(store), host_(std::move(host)), settings_(settings) {}

  Result<> load();

  // Gives the job its number. The payload is encoded.
  JobNumber add(Job job, std::string_view payload);
  // An attached job can start only while its command is connected.
  void set_connected(JobNumber number, bool connected);
  // These change the waiting tasks that the id covers, and return how many they changed.
  std::uint64_t set_held(const JobId& id, bool held);
  std::uint64_t end_waiting(const JobId& id, const Outcome& outcome, bool owner_knows);

  struct Placement {
    std::vector<Gpu> cards;
    isolate::Cgroup cgroup;
    std::string output;
    std::string errors;
    std::string boot;
    std::string cpus;
  };
  void start(const JobId& id, Placement placement);
  // Its owner is charged at that `rate`. After the state REQUEUED, the task waits again.
  void finish(const JobId& id, const Ending& ending, double rate);
  // To a running task's record. False if it has that note already.
  bool add_note(const JobId& id, const std::string& note);
  // A look at one of a running task's cards. Only store_meters() and the task's end write it.
  void meter(const JobId& id, const std::string& uuid, const GpuUse& use);
  void store_meters();
  // For a task that was placed, and never started.
  void put_back(const JobId& id);
  // What should start now. Afterwards, each of those must be given to start() or to reconsider().
  std::vector<sched::Start> plan(const sched::Situation& situation) { return scheduler_.pass(situation); }
  void reconsider(JobNumber number);

  // Before each commit: stores the holds, and frees or cancels the jobs whose dependencies have been decided.
  void settle();
  // The jobs that have changed since the last call.
  std::set<JobNumber> take_changed() { return std::exchange(changed_, {}); }

  [[nodiscard]] Task new_task(const Job& job, std::uint32_t index) const;
  // The earliest time that a job waits for.
  [[nodiscard]] std::optional<Time> next_begin() const;
  [[nodiscard]] std::size_t gpu_jobs() const { return gpu_jobs_; }
  [[nodiscard]] const LiveJob* find(JobNumber number) const;
  [[nodiscard]] bool is_waiting(const JobId& id) const;
  [[nodiscard]] bool is_connected(JobNumber number) const { return connected_.contains(number); }
  [[nodiscard]] std::vector<JobId> running_under(const JobId& id) const;
  [[nodiscard]] bool is_live(const JobId& id) const { return is_waiting(id) || !running_under(id).empty(); }
  [[nodiscard]] const std::map<JobNumber, LiveJob>& jobs() const { return jobs_; }
  [[nodiscard]] const std::map<JobId, Task>& running() const { return running_; }
  [[nodiscard]] const std::map<uid_t, std::uint64_t>& waiting_by_user() const { return waiting_by_user_; }
  [[nodiscard]] Bytes footprint_of(uid_t user) const {
    return footprint_by_user_.contains(user) ? footprint_by_user_.at(user) : 0;
  }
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
  void requeue(LiveJob& live, const Task& task);
  Verdict judge(const Dependency& dependency);
  void review(JobNumber dependent, JobNumber target);

  Store& store_;
  std::string host_;
  const config::Settings& settings_;
  std::map<JobNumber, LiveJob> jobs_;
  std::map<JobId, Task> running_;
  sched::Scheduler scheduler_{settings_.policy.half_life, settings_.policy.patience};
  std::set<std::pair<Time, JobNumber>> deferred_;
  std::size_t gpu_jobs_ = 0;
  std::map<uid_t, std::uint64_t> waiting_by_user_;
  std::map<uid_t, Bytes> footprint_by_user_;
  std::unordered_map<JobNumber, std::set<JobNumber>> dependents_;
  std::set<std::pair<JobNumber, JobNumber>> to_review_;  // A dependent, and a job that it depends on.
  std::set<JobNumber> unstored_holds_;
  std::set<JobNumber> connected_;
  std::set<JobNumber> changed_;
  std::vector<JobNumber> set_aside_;
  JobNumber last_number_ = 0;
};

}  // namespace berth::queue
