#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "base/time.h"
#include "model/job.h"
#include "model/policy.h"
#include "sched/booking.h"
#include "sched/fit.h"
#include "sched/lines.h"
#include "sched/placement.h"
#include "sched/usage.h"

namespace berth::sched {

// Which waiting jobs start, and on which cards. Values in, values out: no clock, file or process.
//
// Users go by priority, and then by the GPU time that they have had and now hold, for their share. The first job that
// does not fit gets the reservation: the earliest time at which running jobs' limits leave it room. Later jobs may
// start if they end by then, or leave it that room. Where a job without a limit makes the time unknown, what it needs
// of the free resources is set aside instead.
//
// Nothing starves. A job that has had resources kept idle for it holds the reservation until it starts, and the head
// of a line that has not moved for the policy's patience is next to get it.

// A task that is running. The scheduler sees what it holds, and not what it asked for.
struct Running {
  JobId id;
  UserId user = 0;
  Booking booking;
  double rate = 0;  // See rate_of().
  Time started;
  std::optional<Time> ends_by;
  bool is_preemptible = false;  // It may be stopped for the job that has the reservation.
};

struct Situation {
  const Node& node;
  std::vector<Running> running;
  std::vector<std::size_t> away;  // Cards that others have, for nobody knows how long.
  Time now;

  // What will be free at that time, if no job starts before it.
  [[nodiscard]] Room room_at(Time time) const;
  [[nodiscard]] Room room() const { return room_at(Time::min()); }
};

// Start the next task of a waiting job on the cards at these positions in Node::cards.
struct Start {
  Waiting job;
  std::vector<std::size_t> cards;
};

// Stop a running task to make room. Its cards stay booked until it has ended, and each pass until then says so again.
struct Stop {
  JobId task;
  JobNumber for_job = 0;
};

using Action = std::variant<Start, Stop>;

std::vector<Start> starts_among(std::vector<Action> actions);
Running running_from(const Start& start, const Situation& situation);

struct Reservation {
  Waiting job;
  std::optional<Time> start;  // At the latest.
  bool is_firm = false;
};

enum class Limit : std::uint8_t { kNone, kGpus, kJobs };

class Scheduler {
 public:
  Scheduler(Seconds half_life, Seconds patience) : usage_(half_life), patience_(patience) {}

  void set_policy(UserId user, const UserPolicy& policy) { policies_[user] = policy; }
  // Says how many tasks of the job may start now: 0 while it is held, depends on another, or is over.
  void set_ready(const Waiting& job, std::uint32_t tasks, Time now) { lines_.set(job, tasks, now); }

  // Takes the tasks that start out of their lines. The cost grows with the users and the running jobs, and not with
  // the waiting ones.
  std::vector<Action> pass(const Situation& situation);

  // When waiting jobs would start, if every job ran to its limit and no more came. Of a long queue, only the
  // reservation's is worked out.
  [[nodiscard]] std::map<JobNumber, Time> forecast(Situation situation) const;

  [[nodiscard]] const std::optional<Reservation>& reservation() const { return reservation_; }
  [[nodiscard]] Limit limit_on(const Waiting& job, const std::vector<Running>& running) const;
  [[nodiscard]] const Lines& lines() const { return lines_; }
  [[nodiscard]] const Usage& usage() const { return usage_; }
  Usage& usage() { return usage_; }

 private:
  class Pass;

  [[nodiscard]] UserPolicy policy_of(UserId user) const;

  Lines lines_;
  Usage usage_;
  Seconds patience_;
  std::map<UserId, UserPolicy> policies_;
  std::optional<Reservation> reservation_;
};

}  // namespace berth::sched
