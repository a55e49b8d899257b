#include "sched/plan.h"

#include <algorithm>
#include <utility>

#include "sched/preemption.h"

namespace berth::sched {
namespace {

// A card in hand counts as this much past use, so that users who start level take turns.
constexpr double kSecondsInHand = 3600;

Room common_to(Room one, const Room& other) {
  one.narrow_to(other);
  return one;
}

}  // namespace

Plan::Plan(Scheduler& scheduler, const Situation& situation)
    : scheduler_(scheduler),
      held_(situation.for_ordinary_jobs()),
      unheld_(held_.room()),
      free_(situation.room()),
      earlier_claims_(std::exchange(scheduler.claims_, {})) {
  scheduler.next_review_.reset();
  for (const Running& task : situation.running) {
    count(task);
    if (!situation.gives_way(task)) continue;
    lent_.push_back(task);
    if (task.stopping_since) review_by(situation.overdue_at(*task.stopping_since));
  }
  for (const Window& window : situation.windows) {
    for (const Time time : {window.from - situation.notice, window.from, window.until}) review_by(time);
  }
}

Plan::User& Plan::user(UserId id) {
  const auto [at, is_new] = users_.try_emplace(id);
  if (is_new) at->second = {.policy = scheduler_.policy_of(id, held_), .use = scheduler_.usage_.of(id, held_.now)};
  return at->second;
}

void Plan::count(const Running& task) {
  User& owner = user(task.user);
  owner.holding.add(task);
  owner.use += rate_of(task.booking.gpus, task.booking.cpus, held_.node) *
               (scheduler_.usage_.worth(held_.now - task.started) + kSecondsInHand);
}

// This is the use that its owner would have had once the job is over, as in weighted fair queueing.
double Plan::standing_of(const Waiting& job) {
  const User& owner = user(job.user);
  const double rate = rate_of(least_gpus(job.resources, held_.node), job.resources.counted_cpus(), held_.node);
  return (owner.use + (rate * static_cast<double>(scheduler_.guess_for(job).count()))) / owner.policy.share;
}

const Candidates& Plan::suitable(const Resources& request) {
  const auto [at, is_new] = suitable_.try_emplace(
      {std::min(request.gpus, 2U), request.gpu_type, std::max(request.gpu_memory, request.gpu_share)});
  if (is_new) at->second = candidates_for(request, held_.node);
  return at->second;
}

Candidates Plan::allowed(const Waiting& job, bool is_preemptible, Time time) {
  const Resources& request = job.resources;
  Candidates cards = suitable(request);
  for (const Window& window : held_.windows) {
    if (scheduler_.is_barred(window, job, is_preemptible, time, held_.notice))
      std::erase_if(cards, [&](std::size_t card) { return window.has(card); });
  }
  if (request.gpu_share == 0 || is_preemptible || job.is_past_gpu_limit) return cards;
  // A share is a larger part of a smaller card.
  const User& owner = user(job.user);
  std::erase_if(cards, [&](std::size_t card) {
    return !owner.holding.has_room_for(request.gpus * part_of(held_.node.cards[card], request.gpu_share), owner.policy);
  });
  return cards;
}

std::optional<Plan::Offer> Plan::find_free(const Resources& request, const Candidates& cards, const Room& within,
                                           const Room* spare) const {
  if (!has_room(request, cards, free_, held_.node)) return std::nullopt;
  std::optional<std::vector<std::size_t>> chosen = place(request, cards, common_to(within, free_), held_.node, spare);
  if (!chosen) return std::nullopt;
  return Offer{.cards = *std::move(chosen)};
}

std::optional<Plan::Offer> Plan::find_lent(const Resources& request, const Candidates& cards, const Room& within,
                                           const MayStop& may_stop) const {
  const Node& node = held_.node;
  if (lent_.empty() || !has_room(request, cards, within, node)) return std::nullopt;
  Room without_all = unheld_;
  std::vector<std::size_t> choices;
  std::vector<double> costs;  // The work that would be lost without a checkpoint.
  for (std::size_t position = 0; position < lent_.size(); ++position) {
    const Running& task = lent_[position];
    if (task.stopping_since) continue;
    if (may_stop(task)) {
      choices.push_back(position);
      const auto ran = static_cast<double>((held_.now - task.started).count());
      costs.push_back(rate_of(task.booking.gpus, task.booking.cpus, node) * (1 + std::max(ran, 0.0)));
    } else {
      without_all.take(task.booking, node);
    }
  }
  if (!has_room(request, cards, common_to(without_all, within), node)) return std::nullopt;

  const auto room_without = [&](const TaskSet& stopped) {
    std::vector<bool> is_stopped(choices.size());
    for (const std::size_t choice : stopped) is_stopped[choice] = true;
    Room room = without_all;
    for (std::size_t choice = 0; choice < choices.size(); ++choice) {
      if (!is_stopped[choice]) room.take(lent_[choices[choice]].booking, node);
    }
    return common_to(std::move(room), within);
  };
  const TaskSet stopped =
      fewest_and_cheapest(costs, [&](const TaskSet& set) { return has_room(request, cards, room_without(set), node); });
  Offer offer{.cards = place(request, cards, room_without(stopped), node).value_or(Candidates()), .is_free = false};
  for (const std::size_t choice : stopped) offer.to_stop.push_back(choices[choice]);
  return offer;
}

const Running& Plan::accept(const Waiting& job, Offer offer, bool is_preemptible) {
  for (const std::size_t position : offer.to_stop) stop(position, {.for_job = job.job});
  Start start{.job = job, .cards = std::move(offer.cards), .is_preemptible = is_preemptible};
  const Running& task = held_.running.emplace_back(running_from(start, held_));
  unheld_.take(task.booking, held_.node);
  free_.take(task.booking, held_.node);
  count(task);
  scheduler_.add_tasks(job, -1, held_.now);
  if (offer.is_free) {
    actions_.emplace_back(std::move(start));
  } else {
    scheduler_.claims_.push_back(std::move(start));
  }
  return task;
}

const Running* Plan::renew(const Start& claim) {
  const Line* const line = claim.is_preemptible ? scheduler_.borrowers_.line_of(scheduler_.as_borrower(claim.job))
                                                : scheduler_.lines_.line_of(claim.job);
  if (line == nullptr) return nullptr;
  // Its time limit may have been changed since, and the cards may have been renumbered.
  const Waiting job = line->waiting(claim.job.job);
  const User& owner = user(job.user);
  if (!claim.is_preemptible && owner.holding.limit_on(job, owner.policy, held_.node) != Limit::kNone) return nullptr;
  Candidates cards = allowed(job, claim.is_preemptible, held_.now);
  std::erase_if(cards, [&](std::size_t card) { return std::ranges::count(claim.cards, card) == 0; });
  std::optional<Offer> offer = find_free(job.resources, cards, unheld_);
  if (!offer) offer = find_lent(job.resources, cards, unheld_, [](const Running&) { return false; });
  return offer ? &accept(job, *std::move(offer), claim.is_preemptible) : nullptr;
}

void Plan::stop(std::size_t position, Stop action) {
  action.task = lent_[position].id;
  lent_[position].stopping_since = held_.now;
  review_by(held_.overdue_at(held_.now));
  actions_.emplace_back(action);
}

void Plan::review_by(Time time) {
  std::optional<Time>& next = scheduler_.next_review_;
  if (time > held_.now) next = std::min(time, next.value_or(time));
}

std::vector<Action> Plan::finish() && {
  for (const Start& claim : scheduler_.claims_) scheduler_.add_tasks(claim.job, 1, held_.now);
  return std::move(actions_);
}

}  // namespace berth::sched
