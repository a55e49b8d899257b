#pragma once

#include "model/policy.h"
#include "sched/lines.h"
#include "sched/placement.h"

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

struct Running {
  UserId user = 0;
  Resources resources;
  std::vector<std::size_t> cards;  // Positions in Node::cards.
  Time started;
  std::optional<Time> ends_by;
};

struct Situation {
  const Node& node;
  std::vector<Running> running;
  std::vector<std::size_t> away;  // Cards that others have, for nobody knows how long.
  Time now;

  // As it will be then, if no job starts.
  [[nodiscard]] Room room_at(Time time) const;
  [[nodiscard]] Room room() const { return room_at(Time::min()); }
};

struct Start {
  Waiting job;
  std::vector<std::size_t> cards;
};

Running running_from(const Start& start, Time now);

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
  std::vector<Start> pass(const Situation& situation);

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
