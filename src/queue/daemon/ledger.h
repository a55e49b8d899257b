// The state of every job that is not over. Each change is also written to the store, at the latest by settle(), so
// after a commit the two agree. After a failed commit, load() makes them agree again.
//
// Work that grows with the size of a job, which is recording its tasks' endings and reviewing its dependents, is done
// in slices of bounded size, one for each commit. Until its row is written, a task counts as waiting, as it does in the
// store.
//
// The ledger decides nothing about a task by itself: it records the transitions of lifecycle/task.h.
#pragma once

#include <sys/types.h>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/size.h"
#include "base/time.h"
#include "config/settings.h"
#include "lifecycle/events.h"
#include "lifecycle/task.h"
#include "model/array.h"
#include "model/gpu_use.h"
#include "model/grant.h"
#include "model/job.h"
#include "model/notices.h"
#include "model/record.h"
#include "model/request.h"
#include "model/step.h"
#include "queue/daemon/archive.h"
#include "queue/daemon/calendar.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/job.h"
#include "queue/daemon/store.h"
#include "sched/fit.h"
#include "sched/lines.h"
#include "sched/scheduler.h"
#include "sched/situation.h"

namespace berth::queue {

// The tasks of a job that wait are only two sets of indices, so that a long array costs little.
struct LiveJob {
  Job job;
  Indices waiting;
  Indices held;
  std::uint32_t running = 0;
  std::uint32_t counted = 0;  // What it adds to its owner's count of waiting tasks.
  // If this is set, all of its waiting and held tasks end so, as soon as there is time to record them. None starts.
  std::unique_ptr<lifecycle::effect::RecordAttempt> ending;

  // The job as queue.db is to have it.
  [[nodiscard]] Job to_store() const;

  // Whether as many of its tasks run as its --array allows.
  [[nodiscard]] bool is_throttled() const {
    const std::optional<Array>& array = job.request.array;
    return array && array->throttle > 0 && running >= array->throttle;
  }
};

class Ledger {
 public:
  // How many rows may be written, or dependencies reviewed, for one commit.
  static constexpr std::uint64_t kSlice = 1000;

  Ledger(Store& store, std::string host, const config::Settings& settings, const Clock& clock)
      : store_(store), host_(std::move(host)), settings_(settings), clock_(clock) {}

  Result<> load();

  // Gives the job its number. The payload is encoded.
  JobNumber add(Job job, std::string_view payload, const lifecycle::event::Submitted& submitted = {});
  // Replaces what a live job asks for and depends on, and its encoded payload. Its running tasks keep what they have.
  void update(Job job, std::string_view payload);
  // For a running task.
  void set_name_and_limit(const JobId& id, std::string name, std::optional<Seconds> time_limit);
  // Has the ended tasks that the id covers wait again, and returns how many there were. `job` is live or in the
  // archive.
  Result<std::uint64_t> revive(const JobId& id, Job job);

  // Whether the job's owner wants to hear of such an event, and has not yet.
  [[nodiscard]] static bool is_notice_due(const Job& job, NoticeEvent event) {
    return job.request.notice_events.without(job.notices_given).has(event);
  }
  // Stores the notice if it is due. Its job must be live.
  void give_notice(const Notice& notice);

  // An attached job can start only while its command is connected.
  void set_connected(JobNumber number, bool connected);
  // Feeds an event to the waiting and held tasks that the id covers, and returns how many it changed. They need no
  // runner, so the ledger can carry out all of their effects.
  std::uint64_t feed_waiting(const JobId& id, const lifecycle::Event& event);

  // Moves a waiting task to running(), with what it is to hold. It must then be fed the event Placed.
  void grant(const JobId& id, Grant grant, Placement placement, std::string own_name = "");
  // What the event would do to the task.
  [[nodiscard]] lifecycle::Transition step(const RunningTask& task, const lifecycle::Event& event) const;
  // Records a transition of a task in running(). An attempt that ends is charged to its owner's share of `node`.
  void apply(const JobId& id, const lifecycle::Transition& transition, const sched::Node& node);

  // Adds a sentence to a running task's record, in place of `outdated` if that is there. Returns false if the record
  // has it already.
  bool add_note(const JobId& id, const std::string& note, const std::string& outdated = "");
  // They are stored with the task's end.
  void add_steps(const JobId& id, const StepList& steps);
  // Counts use of a card outside the queue towards the user's fair share.
  void charge(uid_t user, Time from, Time to);
  // Writes what the scheduler has learnt of each user to that store.
  void save_past_use(Store& store) const;
  // Takes in one poll of one of a running task's cards. Only store_meters() and the task's end write it to the store.
  void meter(const JobId& id, const std::string& uuid, const GpuUse& use, Millis polled_at);
  void store_meters();

  // These give a job's next task, and a running one, as the scheduler sees them.
  [[nodiscard]] sched::Waiting as_waiting(const LiveJob& live) const;
  [[nodiscard]] sched::Running as_running(const RunningTask& task, const sched::Node& node) const;
  // Runs a pass of the scheduler. Each job that it starts must then be given to grant() or to reconsider().
  std::vector<sched::Action> plan(const sched::Situation& situation) { return scheduler_.pass(situation); }
  void reconsider(JobNumber number);
  // Stores the holds, and frees or withdraws the jobs whose dependencies have been decided. It precedes each commit,
  // and stops when the slice is used up.
  void settle();
  // Whether settle() has nothing left for a later slice.
  [[nodiscard]] bool is_settled() const { return to_end_.empty() && to_review_.empty(); }
  // It follows each commit.
  void begin_slice() { work_done_ = 0; }
  // Returns the jobs that have changed since the last call.
  std::set<JobNumber> take_changed() { return std::exchange(changed_, {}); }

  // The row of a task that has not started.
  [[nodiscard]] StoredTask row_for(const Job& job, std::uint32_t index) const;
  [[nodiscard]] StoredTask row_for(const RunningTask& task) const;
  // The earliest time that a job's --begin waits for.
  [[nodiscard]] std::optional<Time> next_begin() const;
  [[nodiscard]] std::size_t gpu_jobs() const { return gpu_jobs_; }
  // Null if the job is over.
  [[nodiscard]] const LiveJob* find(JobNumber number) const;
  // The job must not be over.
  [[nodiscard]] const Job& job_of(const JobId& id) const { return jobs_.at(id.number).job; }
  // Whether a task that the id covers is waiting or held.
  [[nodiscard]] bool is_waiting(const JobId& id) const;
  [[nodiscard]] bool has_unmet_dependencies(const Job& job) const;
  // A singleton job has one on the last earlier job of its name.
  [[nodiscard]] std::vector<Dependency> unmet_dependencies(const Job& job) const;
  [[nodiscard]] bool is_connected(JobNumber number) const { return connected_.contains(number); }
  [[nodiscard]] std::vector<JobId> running_under(const JobId& id) const;
  [[nodiscard]] bool is_live(const JobId& id) const { return is_waiting(id) || !running_under(id).empty(); }
  [[nodiscard]] const std::map<JobNumber, LiveJob>& jobs() const { return jobs_; }
  // The tasks that hold a grant.
  [[nodiscard]] const std::map<JobId, RunningTask>& running() const { return running_; }
  // The UUIDs of the cards that those tasks hold.
  [[nodiscard]] std::set<std::string> cards_in_use() const;
  [[nodiscard]] const std::map<uid_t, std::uint64_t>& waiting_by_user() const { return waiting_by_user_; }
  [[nodiscard]] Bytes footprint_of(uid_t user) const;
  [[nodiscard]] const sched::Scheduler& scheduler() const { return scheduler_; }
  Archive& archive() { return archive_; }
  Calendar& calendar() { return calendar_; }
  [[nodiscard]] const Calendar& calendar() const { return calendar_; }
  [[nodiscard]] const config::Settings& settings() const { return settings_; }
  // The jobs that queue.db has, but that could not be read.
  [[nodiscard]] const std::set<JobNumber>& set_aside() const { return set_aside_; }
  [[nodiscard]] JobNumber last_number() const { return last_number_; }
  // Tells this queue's records from those of any other, on this host or another.
  [[nodiscard]] std::string cluster() const { return "queue-" + store_.queue_id(); }

 private:
  enum class DependencyState : std::uint8_t { kOpen, kMet, kNever };

  // In this order, the jobs that one user has given one name follow each other.
  struct NameKey {
    uid_t user = 0;
    std::uint64_t name_hash = 0;
    JobNumber job = 0;

    auto operator<=>(const NameKey&) const = default;
    [[nodiscard]] bool is_namesake_of(const NameKey& other) const {
      return user == other.user && name_hash == other.name_hash;
    }
  };
  // Reviews come in the order of their targets, so keeping the last tally means that each target is counted once.
  struct LastTally {
    JobId of;
    Tally tally;
  };

  [[nodiscard]] lifecycle::Now now() const { return {.time = clock_.now(), .instant = clock_.instant()}; }
  LiveJob& insert(Job job);
  // Enters the job wherever its request makes it count.
  void take_up_request(Job& job);
  // Must be called after every change to a job. It removes the job if no task is left.
  void note_change(LiveJob& live);
  // Tells the scheduler how many of the job's tasks may start.
  void recount(LiveJob& live, std::optional<Time> ready_since = std::nullopt);
  void record_attempt(RunningTask task, const lifecycle::effect::RecordAttempt& record, bool runs_again,
                      const sched::Node& node);

  void change_footprint(uid_t user, Bytes from, Bytes to);

  // These are in ledger_notices.cpp, with give_notice().
  void note_requeue(LiveJob& live, const RunningTask& task, const Outcome& outcome);
  void note_end(const Job& job);

  // These are in waiting_tasks.cpp, with feed_waiting().
  // For a job that has been loaded. It goes on ending if it was, and ends if it has a value that is out of bounds.
  void take_up_ending(LiveJob& live);
  void record_ending(const Job& job, std::uint32_t index, const lifecycle::effect::RecordAttempt& record);
  // Records the endings of up to `most` of the job's tasks. Returns whether that was all, and the job may then be gone.
  bool end_some_tasks(LiveJob& live, std::uint64_t most);
  // Takes the users in turn, so that one's million tasks do not hold up another's few.
  void end_tasks_of_each_user();

  // These are in dependencies.cpp.
  static NameKey name_key(const Job& job);
  void add_dependencies(Job& job);
  void remove_dependencies(const Job& job);
  void forget_dependent(const JobId& target, JobNumber dependent);
  [[nodiscard]] std::optional<JobNumber> namesake_ahead_of(const Job& job) const;
  void notify_dependents(const JobId& target);
  void review(const JobId& target, JobNumber dependent);
  DependencyState state_of(const Dependency& dependency);

  Store& store_;
  std::string host_;
  const config::Settings& settings_;
  const Clock& clock_;
  Archive archive_{store_, settings_, clock_};
  Calendar calendar_;
  std::map<JobNumber, LiveJob> jobs_;
  std::map<JobId, RunningTask> running_;
  sched::Scheduler scheduler_{settings_.policy};
  std::set<std::pair<Time, JobNumber>> deferred_;  // The jobs whose --begin has not come.
  std::size_t gpu_jobs_ = 0;
  std::map<uid_t, std::uint64_t> waiting_by_user_;
  std::map<uid_t, Bytes> footprint_by_user_;
  std::map<JobId, std::set<JobNumber>> dependents_;
  std::set<NameKey> by_name_;
  std::set<std::pair<JobId, JobNumber>> to_review_;  // Each is the target of a dependency, and the job that has it.
  LastTally last_tally_;
  std::map<uid_t, std::deque<JobNumber>> to_end_;  // The jobs that have an `ending`.
  std::uint64_t work_done_ = 0;                    // In this slice.
  std::set<JobNumber> to_store_;                   // The jobs whose holds, restarts or notices have changed.
  std::set<JobNumber> connected_;
  std::set<JobNumber> changed_;
  std::set<JobNumber> set_aside_;
  JobNumber last_number_ = 0;
};

}  // namespace berth::queue
