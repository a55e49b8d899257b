// Which waiting jobs start, and on which cards. Values in, values out: no clock, file or process.
//
// A pass has two parts. Ordinary jobs are planned as if no preemptible task were running (sched/ordinary_pass.h), and
// preemptible jobs then get whatever is still idle (sched/lending_pass.h).
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/time.h"
#include "model/job.h"
#include "model/policy.h"
#include "sched/fit.h"
#include "sched/lengths.h"
#include "sched/lines.h"
#include "sched/situation.h"
#include "sched/usage.h"

namespace berth::sched {

// The backfill reservation, which the scheduler makes itself. The administrator's are each a Window.
struct Reservation {
  Waiting job;
  std::optional<Time> start;  // At the latest.
  bool is_firm = false;
};

enum class Limit : std::uint8_t { kNone, kGpus, kJobs };

// What a user has running.
struct Holding {
  double gpus = 0;  // Without those of preemptible tasks.
  std::uint32_t ordinary_jobs = 0;
  std::uint32_t preemptible_jobs = 0;

  void add(const Running& task);
  // Whether max_gpus leaves room for so many more.
  [[nodiscard]] bool has_room_for(double more, const UserPolicy& policy) const;
  // What keeps the job from starting as an ordinary one.
  [[nodiscard]] Limit limit_on(const Waiting& job, const UserPolicy& policy, const Node& node) const;
  [[nodiscard]] bool may_borrow(const UserPolicy& policy) const;
};

class Scheduler {
 public:
  explicit Scheduler(const Policy& policy)
      : usage_(policy.half_life), patience_(policy.patience), reservation_lead_(policy.reservation_lead) {}

  void set_policy(UserId user, const UserPolicy& policy) { policies_[user] = policy; }
  // Says how many tasks of the job may start now: 0 while it is held, depends on another, or is over.
  void set_ready(const Waiting& job, std::uint32_t tasks, Time now);
  // Charges the task's owner for an attempt that has ended.
  void charge(const Running& task, Time end, const Node& node);

  // Takes the tasks that start out of their lines. The cost grows with the users and the running jobs, and not with
  // the waiting ones.
  std::vector<Action> pass(const Situation& situation);
  // When a pass may next decide something, even if no job has come or ended by then.
  [[nodiscard]] std::optional<Time> next_review() const { return next_review_; }

  // When waiting ordinary jobs would start, if every job ran to its limit and no more came. Of a long queue, only the
  // reservation's is worked out.
  [[nodiscard]] std::map<JobNumber, Time> forecast(const Situation& situation) const;

  // These say how the last pass left things.
  [[nodiscard]] const std::optional<Reservation>& reservation() const { return reservation_; }
  // The first ordinary job in the order that did not fit. It has the reservation, unless others may pass it.
  [[nodiscard]] JobNumber first_blocked() const { return first_blocked_; }
  // The job's start that waits only for preempted tasks to end, or null.
  [[nodiscard]] const Start* claim_of(JobNumber job) const;

  // A reservation that has begun raises its user's max_gpus to the number of its cards.
  [[nodiscard]] UserPolicy policy_of(UserId user, const Situation& situation) const;
  [[nodiscard]] Limit limit_on(const Waiting& job, const Situation& situation) const;
  // Whether the window keeps the job off its cards, if the job would start at that time.
  [[nodiscard]] bool is_barred(const Window& window, const Waiting& job, bool is_preemptible, Time time,
                               Seconds notice) const;
  // The windows without which the job would have enough cards, either now or on the idle machine.
  [[nodiscard]] std::vector<Window> windows_in_the_way(const Waiting& job, const Situation& situation) const;
  // After a line has stood still for this long, cards are kept for its head whatever that costs.
  [[nodiscard]] Seconds last_patience() const { return 7 * patience_; }
  // After this long its head goes first. A job that has no limit may then hold its cards for any time, so it must wait
  // longer for that.
  [[nodiscard]] Seconds patience_with(const Waiting& job) const { return job.span ? patience_ : 4 * patience_; }
  [[nodiscard]] Seconds reservation_lead() const { return reservation_lead_; }
  [[nodiscard]] Seconds guess_for(const Waiting& job) const;

  [[nodiscard]] bool has_ready_jobs() const { return lines_.job_count() + borrowers_.job_count() > 0; }
  [[nodiscard]] const Lines& lines() const { return lines_; }
  // A job that is preemptible past its owner's limit is both here and in lines().
  [[nodiscard]] const Lines& borrowers() const { return borrowers_; }
  [[nodiscard]] const Usage& usage() const { return usage_; }
  Usage& usage() { return usage_; }
  [[nodiscard]] const Lengths& lengths() const { return lengths_; }
  Lengths& lengths() { return lengths_; }

 private:
  friend class Plan;
  friend class OrdinaryPass;

  // The job as it stands among the borrowers, whichever line it was taken from.
  [[nodiscard]] Waiting as_borrower(Waiting job) const;
  // Changes the number of the job's tasks in each line that it is in.
  void add_tasks(const Waiting& job, std::int32_t tasks, Time now);
  void set_tasks(Waiting job, std::uint32_t tasks, Time now);

  Lines lines_;
  Lines borrowers_;
  std::map<JobNumber, std::uint8_t> rounds_;  // Of the borrowers that are past round 0.
  Usage usage_;
  Lengths lengths_;
  Seconds patience_;
  Seconds reservation_lead_;
  std::map<UserId, UserPolicy> policies_;
  std::optional<Reservation> reservation_;
  JobNumber first_blocked_ = 0;
  std::vector<Start> claims_;
  std::optional<Time> next_review_;
};

}  // namespace berth::sched
