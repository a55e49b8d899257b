#include "sched/lending_pass.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "sched/preemption.h"

namespace berth::sched {
namespace {

// The lower goes first, and may stop tasks of a higher one.
using Precedence = std::pair<std::int64_t, std::uint8_t>;
constexpr Precedence kOverdue{INT64_MIN, 0};

class LendingPass {
 public:
  LendingPass(const Scheduler& scheduler, Plan& plan)
      : scheduler_(scheduler), plan_(plan), situation_(plan.held()), room_(plan.unheld()) {}

  void run() {
    clear_for_maintenance();
    for (const Start& claim : plan_.earlier_claims()) {
      if (claim.is_preemptible) plan_.renew(claim);
    }
    room_ = plan_.unheld();
    // A line that has just formed may be of an earlier round than all the others, so each user's are looked at.
    for (const auto& [user, heads] : scheduler_.borrowers().heads()) {
      for (const auto& [rank, line] : heads | std::views::take(kMostBlockedLines)) add_turn(*line);
    }
    for (std::size_t blocked = 0; !turns_.empty() && blocked < kMostBlockedLines;) {
      if (!serve_first()) ++blocked;
    }
    if (scheduler_.borrowers().job_count() == 0) return;
    plan_.review_by(scheduler_.borrowers().by_age().begin()->first.first + scheduler_.last_patience());
    plan_.review_by(situation_.now + kShortestTurn);
    for (const Running& task : plan_.lent()) {
      if (const std::optional<Time> time = next_weakening(task, situation_.now)) plan_.review_by(*time);
    }
  }

 private:
  struct Turn {
    Precedence precedence;
    double use = 0;
    Lines::Rank rank;
    const Line* line = nullptr;

    bool operator>(const Turn& other) const {
      return std::tie(precedence, use, rank) > std::tie(other.precedence, other.use, other.rank);
    }
  };

  void clear_for_maintenance() {
    for (const Window& window : situation_.windows) {
      if (!scheduler_.is_barred(window, {}, true, situation_.now, situation_.notice)) continue;
      const auto is_reserved = [&](const Booking::Card& card) { return window.has(card.position); };
      for (std::size_t position = 0; position < plan_.lent().size(); ++position) {
        const Running& task = plan_.lent()[position];
        if (!task.stopping_since && std::ranges::any_of(task.booking.cards, is_reserved))
          plan_.stop(position, {.for_window = window.id});
      }
    }
  }

  Precedence precedence_of(UserId user, std::uint8_t round) {
    return {-std::int64_t{plan_.user(user).policy.priority}, round};
  }

  Precedence precedence_of(const Line& line) {
    if (situation_.now - line.moved >= scheduler_.last_patience()) return kOverdue;
    return precedence_of(line.kind.user, line.kind.round);
  }

  double use_of(UserId user) { return plan_.user(user).use / plan_.user(user).policy.share; }

  void add_turn(const Line& line) {
    turns_.push({.precedence = precedence_of(line),
                 .use = use_of(line.kind.user),
                 .rank = {-std::int64_t{line.kind.priority}, line.jobs.begin()->first},
                 .line = &line});
  }

  // Returns false if the first line cannot be served.
  bool serve_first() {
    const Turn turn = turns_.top();
    turns_.pop();
    const Line& line = *turn.line;
    // Its owner has been lent something since.
    if (use_of(line.kind.user) > turn.use) {
      add_turn(line);
      return true;
    }
    const bool has_more = line.jobs.size() > 1 || line.jobs.begin()->second.tasks > 1;
    if (!lend_to(line.head(), turn.precedence)) return false;
    if (has_more) add_turn(line);
    return true;
  }

  // The tasks of one array never stop each other, since the array would be done no sooner.
  bool gives_way(const Running& task, const Waiting& job, Precedence precedence) {
    return task.id.number != job.job && situation_.now - task.started >= kShortestTurn &&
           precedence_of(task.user, round_of(task, situation_.now)) > precedence;
  }

  bool lend_to(const Waiting& job, Precedence precedence) {
    const Plan::User& owner = plan_.user(job.user);
    if (!owner.holding.may_borrow(owner.policy)) return false;
    if (job.preemptible == Preemptible::kPastGpuLimit &&
        owner.holding.limit_on(job, owner.policy, situation_.node) != Limit::kGpus)
      return false;
    const Candidates cards = plan_.allowed(job, true, situation_.now);
    std::optional<Plan::Offer> offer = plan_.find_free(job.resources, cards, room_);
    if (!offer)
      offer = plan_.find_lent(job.resources, cards, room_,
                              [&](const Running& task) { return gives_way(task, job, precedence); });
    if (offer) {
      room_.take(plan_.accept(job, *std::move(offer), true).booking, situation_.node);
      return true;
    }
    if (precedence == kOverdue) {
      if (const auto kept = place(job.resources, cards, room_, situation_.node))
        room_.take(booking_for(job.resources, *kept, situation_.node), situation_.node);
    }
    return false;
  }

  const Scheduler& scheduler_;
  Plan& plan_;
  const Situation& situation_;
  Room room_;  // What is idle or lent, and has not been given away or set aside in this pass.
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
};

}  // namespace

void lend_idle_cards(const Scheduler& scheduler, Plan& plan) { LendingPass(scheduler, plan).run(); }

}  // namespace berth::sched
