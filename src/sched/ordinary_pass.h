// The part of a pass that starts ordinary jobs.
//
// Users go by priority, and then by the GPU time that they have had, now hold and are likely to take with their next
// job, for their share. The first job that does not fit gets the reservation: the earliest time at which running jobs'
// limits leave it room. Later jobs may start if they end by then, or leave it that room.
//
// Where jobs without limits make that time unknown, keeping cards idle could waste them for days. So later jobs pass
// it, until it has waited many times as long as the jobs in its way are likely to run. Then what it needs of the free
// resources is set aside.
//
// Nothing starves. A job that has had resources kept idle for it holds the reservation until it starts. The head of a
// line that has stood still for long goes first, and after the scheduler's last patience nothing passes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <tuple>
#include <vector>

#include "base/time.h"
#include "model/request.h"
#include "sched/fit.h"
#include "sched/lines.h"
#include "sched/placement.h"
#include "sched/plan.h"
#include "sched/scheduler.h"
#include "sched/situation.h"
#include "sched/usage.h"

namespace berth::sched {

// How many times as long as the jobs in its way are likely to run a job waits, before cards are kept idle for it.
constexpr std::int64_t kWaitForEachIdleSecond = 48;

class OrdinaryPass {
 public:
  OrdinaryPass(Scheduler& scheduler, Plan& plan);

  void run();

 private:
  using Turn = std::tuple<std::int64_t, double, Lines::Rank, UserId>;

  void add_turn(UserId id, Lines::Rank after);
  void serve_overdue();
  [[nodiscard]] bool has_anything() const;
  // Returns whether it, or a shorter job of its line, has been placed.
  bool consider(const Waiting& job, bool is_firm);
  bool try_shortest_of_line(const Waiting& job);
  bool start(const Waiting& job);
  void book(const Running& task, bool is_short);
  // How long it is until the reservation begins, as far as is known.
  [[nodiscard]] Seconds gap() const;

  void reserve(const Waiting& job, bool is_firm);
  [[nodiscard]] bool is_worth_idling_for(const Waiting& job, const Candidates& cards);
  void set_aside(const Resources& request, Candidates cards);

  Scheduler& scheduler_;
  Plan& plan_;
  const Situation& situation_;
  const Node& node_;
  Room room_;        // For a job that ends before the reservation begins.
  Room lasting_;     // For any other.
  Room eventually_;  // Once every job that has a limit has reached it.
  Room idle_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::vector<Seconds> likely_rests_;  // Of the running tasks, as far as they have been worked out.
};

}  // namespace berth::sched
