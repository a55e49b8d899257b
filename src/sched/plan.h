// What one pass of the scheduler has decided so far, and what that leaves. Both parts of a pass place jobs through it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/size.h"
#include "base/time.h"
#include "model/policy.h"
#include "model/request.h"
#include "sched/fit.h"
#include "sched/lines.h"
#include "sched/placement.h"
#include "sched/scheduler.h"
#include "sched/situation.h"
#include "sched/usage.h"

namespace berth::sched {

// Each user's first lines are enough to fill a machine, and the others come up as those empty.
constexpr std::size_t kMostBlockedLines = 500;

class Plan {
 public:
  struct User {
    UserPolicy policy;
    double use = 0;  // In card-seconds.
    Holding holding;
  };
  // A way to start a job.
  struct Offer {
    std::vector<std::size_t> cards;
    bool is_free = true;               // If not, the job starts once preempted tasks have ended.
    std::vector<std::size_t> to_stop;  // Positions in lent().
  };
  using MayStop = std::function<bool(const Running&)>;

  Plan(Scheduler& scheduler, const Situation& situation);

  // The machine without its preemptible tasks, and with all that this pass has placed.
  [[nodiscard]] const Situation& held() const { return held_; }
  // What the tasks of held() leave.
  [[nodiscard]] const Room& unheld() const { return unheld_; }
  [[nodiscard]] const std::vector<Running>& lent() const { return lent_; }
  // The starts that were waiting for preempted tasks when the last pass ended.
  [[nodiscard]] const std::vector<Start>& earlier_claims() const { return earlier_claims_; }
  User& user(UserId id);
  // Where the job stands among other users' jobs. The lower goes first.
  double standing_of(const Waiting& job);

  const Candidates& suitable(const Resources& request);
  // Of those, the cards that reservations and max_gpus let the job have, if it starts at that time.
  Candidates allowed(const Waiting& job, bool is_preemptible, Time time);

  // Idle cards, if there are enough `within` that room. `spare` is as for place().
  [[nodiscard]] std::optional<Offer> find_free(const Resources& request, const Candidates& cards, const Room& within,
                                               const Room* spare = nullptr) const;
  // Cards that will be free once some tasks have ended. Those that are stopping already cost nothing.
  [[nodiscard]] std::optional<Offer> find_lent(const Resources& request, const Candidates& cards, const Room& within,
                                               const MayStop& may_stop) const;
  // Takes one task out of the job's line, and books the cards. Returns the task as it will run.
  const Running& accept(const Waiting& job, Offer offer, bool is_preemptible);
  // Gives the job the cards that were being cleared for it, if they are still to be had. Returns null if they are not.
  const Running* renew(const Start& claim);
  void stop(std::size_t position, Stop action);
  void review_by(Time time);

  // Puts the tasks that have yet to start back in their lines.
  std::vector<Action> finish() &&;

 private:
  void count(const Running& task);

  Scheduler& scheduler_;
  Situation held_;
  Room unheld_;
  Room free_;
  std::vector<Running> lent_;
  std::vector<Start> earlier_claims_;
  std::map<UserId, User> users_;
  std::map<std::tuple<std::uint32_t, std::string, Bytes>, Candidates> suitable_;
  std::vector<Action> actions_;
};

}  // namespace berth::sched
