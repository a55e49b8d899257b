#include "sched/ordinary_pass.h"

#include <algorithm>
#include <utility>

namespace berth::sched {
namespace {

// This stands in for the length of a running job whose owner has had none like it.
constexpr Seconds kUsualLength = std::chrono::hours(2);

// The cards among `cards` that are or will soon be reserved. A job that may have them leaves the others to those that
// may not.
Candidates reserved_among(Candidates cards, const Situation& situation, Seconds lead) {
  std::erase_if(cards, [&](std::size_t card) {
    return std::ranges::none_of(situation.windows, [&](const Window& window) {
      return window.from <= situation.now + lead && window.has(card);
    });
  });
  return cards;
}

}  // namespace

OrdinaryPass::OrdinaryPass(Scheduler& scheduler, Plan& plan)
    : scheduler_(scheduler),
      plan_(plan),
      situation_(plan.held()),
      node_(situation_.node),
      room_(plan.unheld()),
      lasting_(room_),
      eventually_(situation_.room_at(Time::max())),
      idle_(idle_room(node_)) {}

void OrdinaryPass::run() {
  const std::optional<Reservation> before = std::exchange(scheduler_.reservation_, std::nullopt);
  scheduler_.first_blocked_ = 0;
  for (const Start& claim : plan_.earlier_claims()) {
    if (const Running* const task = claim.is_preemptible ? nullptr : plan_.renew(claim)) book(*task, false);
  }
  // Its time limit may have been changed since.
  if (before && before->is_firm) {
    if (const Line* const line = scheduler_.lines_.line_of(before->job)) consider(line->waiting(before->job.job), true);
  }
  serve_overdue();

  const Lines::Rank before_all{INT64_MIN, 0};
  std::map<UserId, Lines::Rank> passed;
  for (const auto& [user, heads] : scheduler_.lines_.heads()) add_turn(user, before_all);
  std::size_t blocked = 0;
  while (!turns_.empty() && blocked < kMostBlockedLines && (!scheduler_.reservation_ || has_anything())) {
    const auto [priority, standing, rank, user] = turns_.top();
    turns_.pop();
    Lines::Rank& last_passed = passed.try_emplace(user, before_all).first->second;
    if (!consider(scheduler_.lines_.heads().at(user).at(rank)->head(), false)) {
      last_passed = rank;
      ++blocked;
    }
    add_turn(user, last_passed);
  }
}

void OrdinaryPass::add_turn(UserId id, Lines::Rank after) {
  const Plan::User& user = plan_.user(id);
  const auto heads = scheduler_.lines_.heads().find(id);
  if (heads == scheduler_.lines_.heads().end() || user.holding.limit_on({}, user.policy, node_) != Limit::kNone) return;
  if (const auto next = heads->second.upper_bound(after); next != heads->second.end())
    turns_.emplace(-std::int64_t{user.policy.priority}, plan_.standing_of(next->second->head()), next->first, id);
}

// A user who is at a limit keeps what is freed for the job that is overdue, or small ones would take it for ever.
void OrdinaryPass::serve_overdue() {
  std::vector<Waiting> overdue;
  for (const auto& [key, line] : scheduler_.lines_.by_age()) {
    if (situation_.now - key.first < scheduler_.patience_ || overdue.size() == kMostBlockedLines / 10) break;
    if (situation_.now - key.first >= scheduler_.patience_with(line->kind)) overdue.push_back(line->head());
  }
  for (const Waiting& job : overdue) {
    if (scheduler_.reservation_) break;
    Plan::User& user = plan_.user(job.user);
    const bool is_limited = user.holding.limit_on(job, user.policy, node_) == Limit::kGpus;
    const double gpus = least_gpus(job.resources, node_);
    if (is_limited && Holding().has_room_for(gpus, user.policy)) user.holding.gpus += gpus;
    if (!is_limited) consider(job, true);
  }
}

bool OrdinaryPass::has_anything() const {
  return room_.cpus > 0 || std::ranges::any_of(room_.cards, [](Bytes left) { return left > 0; });
}

Seconds OrdinaryPass::gap() const {
  const std::optional<Reservation>& reservation = scheduler_.reservation_;
  return reservation ? reservation->start.value_or(situation_.now) - situation_.now : Seconds(0);
}

bool OrdinaryPass::consider(const Waiting& job, bool is_firm) {
  const Resources& request = job.resources;
  const Plan::User& user = plan_.user(job.user);
  if (user.holding.limit_on(job, user.policy, node_) != Limit::kNone) return false;
  // A job whose cards have gone or are reserved waits for them, and holds nobody up meanwhile.
  const Candidates cards = plan_.allowed(job, false, situation_.now);
  if (!has_room(request, cards, idle_, node_)) return try_shortest_of_line(job);
  if (start(job)) return true;
  if (scheduler_.first_blocked_ == 0) scheduler_.first_blocked_ = job.job;
  if (!scheduler_.reservation_) {
    reserve(job, is_firm);
    return !situation_.windows.empty() && try_shortest_of_line(job);
  }
  if (try_shortest_of_line(job)) return true;
  // The reservation is for other cards, and must not leave these to whatever is small.
  const Resources& other = scheduler_.reservation_->job.resources;
  const bool is_apart = std::ranges::find_first_of(cards, plan_.suitable(other)) == cards.end();
  if (request.gpus + other.gpus > 0 && is_apart &&
      (has_room(request, cards, eventually_, node_) || is_worth_idling_for(job, cards)))
    set_aside(request, cards);
  return false;
}

bool OrdinaryPass::try_shortest_of_line(const Waiting& job) {
  const Line& line = *scheduler_.lines_.line_of(job);
  if (line.by_span.empty()) return false;
  const Waiting shortest = line.waiting(line.by_span.begin()->second);
  const Plan::User& user = plan_.user(job.user);
  return shortest.span < job.span && user.holding.limit_on(shortest, user.policy, node_) == Limit::kNone &&
         start(shortest);
}

bool OrdinaryPass::start(const Waiting& job) {
  const Resources& request = job.resources;
  const Candidates cards = plan_.allowed(job, false, situation_.now);
  bool is_short = job.span && job.span <= gap();
  std::optional<Plan::Offer> offer;
  for (const Candidates& among : {reserved_among(cards, situation_, scheduler_.reservation_lead_), cards}) {
    if (!offer) offer = plan_.find_free(request, among, is_short ? room_ : lasting_, is_short ? &lasting_ : nullptr);
  }
  if (!offer) {
    // It would start late by as long as the preempted tasks take to end.
    is_short = job.span && *job.span + situation_.notice <= gap();
    offer = plan_.find_lent(request, cards, is_short ? room_ : lasting_, [](const Running&) { return true; });
  }
  if (!offer) return false;
  book(plan_.accept(job, *std::move(offer), false), is_short);
  return true;
}

void OrdinaryPass::book(const Running& task, bool is_short) {
  room_.take(task.booking, node_);
  if (!is_short) lasting_.take(task.booking, node_);
  if (!task.ends_by) eventually_.take(task.booking, node_);
  lasting_.narrow_to(room_);
}

void OrdinaryPass::reserve(const Waiting& job, bool is_firm) {
  const Resources& request = job.resources;
  Candidates cards = plan_.allowed(job, false, situation_.now);
  std::optional<Time> start;
  if (has_room(request, cards, eventually_, node_)) {
    std::vector<Time> ends;
    for (const Running& each : situation_.running) {
      if (each.ends_by) ends.push_back(*each.ends_by);
    }
    std::ranges::sort(ends);
    const auto first = std::ranges::partition_point(
        ends, [&](Time end) { return !has_room(request, cards, situation_.room_at(end), node_); });
    if (first == ends.end()) return;
    start = std::max(*first, situation_.now);
    // By then it may run into an administrator's reservation, and cards would have been kept idle for nothing.
    cards = plan_.allowed(job, false, *start);
    if (!has_room(request, cards, situation_.room_at(*start), node_)) return;
  } else if (!is_worth_idling_for(job, cards)) {
    return;
  }
  const bool keeps_idle = request.gpus == 0
                              ? room_.cpus > 0
                              : std::ranges::any_of(cards, [&](std::size_t card) { return room_.cards[card] > 0; });
  scheduler_.reservation_ = {.job = job, .start = start, .is_firm = is_firm || keeps_idle};
  // Its owner's later jobs must not use up the owner's limit meanwhile.
  plan_.user(job.user).holding.add({.booking = {.gpus = least_gpus(request, node_)}});
  if (!start) return set_aside(request, std::move(cards));
  Room then = situation_.room_at(*start);
  const auto reserved = place(request, cards, then, node_, &room_).value_or(std::vector<std::size_t>());
  then.take(booking_for(request, reserved, node_), node_);
  lasting_.narrow_to(then);
}

bool OrdinaryPass::is_worth_idling_for(const Waiting& job, const Candidates& cards) {
  const Seconds waited = situation_.now - scheduler_.lines_.line_of(job)->moved;
  if (waited >= scheduler_.last_patience()) return true;
  const Seconds horizon = waited / kWaitForEachIdleSecond;
  if (horizon <= Seconds(0)) return false;

  // A job that has outlasted the guess is taken to be half done.
  while (likely_rests_.size() < situation_.running.size()) {
    const Running& task = situation_.running[likely_rests_.size()];
    const Seconds ran = situation_.now - task.started;
    const Seconds guess = scheduler_.lengths_.guess({task.user, task.booking.cards.size()}).value_or(kUsualLength);
    const Seconds rest = std::max(ran, guess - ran);
    likely_rests_.push_back(task.ends_by ? std::min(rest, *task.ends_by - situation_.now) : rest);
  }
  Room then = idle_;
  for (const std::size_t card : situation_.away) then.cards[card] = 0;
  for (std::size_t i = 0; i < likely_rests_.size(); ++i) {
    if (likely_rests_[i] > horizon) then.take(situation_.running[i].booking, node_);
  }
  if (!has_room(job.resources, cards, then, node_)) return false;
  // If the guess was wrong, the cards must not stay idle until something else happens.
  plan_.review_by(situation_.now + horizon);
  return true;
}

void OrdinaryPass::set_aside(const Resources& request, Candidates cards) {
  // Cards that are shared count too, or they would never be whole again.
  std::ranges::stable_sort(cards, std::greater(), [&](std::size_t card) { return room_.cards[card]; });
  cards.resize(request.gpus);
  const Booking booking = booking_for(request, cards, node_);
  room_.take(booking, node_);
  lasting_.take(booking, node_);
}

}  // namespace berth::sched
