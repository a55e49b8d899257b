#include "sched/scheduler.h"

#include <algorithm>
#include <utility>

#include "sched/lending_pass.h"
#include "sched/ordinary_pass.h"
#include "sched/plan.h"

namespace berth::sched {

void Holding::add(const Running& task) {
  ++(task.is_preemptible ? preemptible_jobs : ordinary_jobs);
  if (!task.is_preemptible) gpus += task.booking.gpus;
}

bool Holding::has_room_for(double more, const UserPolicy& policy) const {
  constexpr double kRoundingError = 1e-9;
  return more == 0 || !policy.max_gpus || gpus + more <= *policy.max_gpus + kRoundingError;
}

// A user's preemptible tasks give way to that user's ordinary jobs too, so they must not use up max_jobs against them.
Limit Holding::limit_on(const Waiting& job, const UserPolicy& policy, const Node& node) const {
  if (ordinary_jobs >= policy.max_jobs.value_or(UINT32_MAX)) return Limit::kJobs;
  if (policy.max_gpus && !job.is_past_gpu_limit && !has_room_for(least_gpus(job.resources, node), policy))
    return Limit::kGpus;
  return Limit::kNone;
}

bool Holding::may_borrow(const UserPolicy& policy) const {
  return ordinary_jobs + preemptible_jobs < policy.max_jobs.value_or(UINT32_MAX);
}

Waiting Scheduler::as_borrower(Waiting job) const {
  const auto found = rounds_.find(job.job);
  job.round = found == rounds_.end() ? 0 : found->second;
  return job;
}

void Scheduler::set_tasks(Waiting job, std::uint32_t tasks, Time now) {
  job.round = 0;
  if (job.preemptible != Preemptible::kAlways) lines_.set(job, tasks, now);
  if (job.preemptible != Preemptible::kNever) borrowers_.set(as_borrower(job), tasks, now);
}

void Scheduler::add_tasks(const Waiting& job, std::int32_t tasks, Time now) {
  const std::int64_t before =
      job.preemptible == Preemptible::kNever ? lines_.tasks_of(job) : borrowers_.tasks_of(as_borrower(job));
  set_tasks(job, static_cast<std::uint32_t>(before + tasks), now);
}

void Scheduler::set_ready(const Waiting& job, std::uint32_t tasks, Time now) {
  if (job.preemptible != Preemptible::kNever) {
    const Waiting before = as_borrower(job);
    if (tasks == 0 || before.round != job.round) borrowers_.set(before, 0, now);
    rounds_.erase(job.job);
    if (tasks > 0 && job.round > 0) rounds_[job.job] = job.round;
  }
  set_tasks(job, tasks, now);
}

void Scheduler::charge(const Running& task, Time end, const Node& node) {
  usage_.charge(task.user, rate_of(task.booking.gpus, task.booking.cpus, node), task.started, end);
}

std::vector<Action> Scheduler::pass(const Situation& situation) {
  if (!has_ready_jobs() && situation.windows.empty()) {
    reservation_.reset();
    first_blocked_ = 0;
    claims_.clear();
    next_review_.reset();
    return {};
  }
  Plan plan(*this, situation);
  OrdinaryPass(*this, plan).run();
  lend_idle_cards(*this, plan);
  return std::move(plan).finish();
}

UserPolicy Scheduler::policy_of(UserId user, const Situation& situation) const {
  const auto found = policies_.find(user);
  UserPolicy policy = found == policies_.end() ? UserPolicy() : found->second;
  std::uint32_t reserved = 0;
  for (const Window& window : situation.windows) {
    if (window.user == user && window.from <= situation.now && situation.now < window.until)
      reserved += static_cast<std::uint32_t>(window.cards.size());
  }
  if (policy.max_gpus) policy.max_gpus = std::max(*policy.max_gpus, reserved);
  return policy;
}

Limit Scheduler::limit_on(const Waiting& job, const Situation& situation) const {
  const UserPolicy policy = policy_of(job.user, situation);
  if (!policy.max_gpus && !policy.max_jobs) return Limit::kNone;
  Holding holding;
  for (const Running& each : situation.running) {
    if (each.user == job.user) holding.add(each);
  }
  if (job.preemptible == Preemptible::kAlways) return holding.may_borrow(policy) ? Limit::kNone : Limit::kJobs;
  return holding.limit_on(job, policy, situation.node);
}

bool Scheduler::is_barred(const Window& window, const Waiting& job, bool is_preemptible, Time time,
                          Seconds notice) const {
  if (time >= window.until) return false;
  if (is_preemptible) return !window.user && time + notice >= window.from;
  return window.user != job.user && time + std::max(job.span.value_or(reservation_lead_), Seconds(1)) > window.from;
}

std::vector<Window> Scheduler::windows_in_the_way(const Waiting& job, const Situation& situation) const {
  if (situation.windows.empty()) return {};
  const Resources& request = job.resources;
  const bool is_preemptible = job.preemptible == Preemptible::kAlways;
  const Candidates all = candidates_for(request, situation.node);
  Candidates left = all;
  std::vector<Window> windows;
  for (const Window& window : situation.windows) {
    if (!is_barred(window, job, is_preemptible, situation.now, situation.notice)) continue;
    if (std::erase_if(left, [&](std::size_t card) { return window.has(card); }) > 0) windows.push_back(window);
  }
  const Room room = is_preemptible ? situation.room() : situation.for_ordinary_jobs().room();
  const bool is_only_obstacle =
      has_room(request, all, room, situation.node) && !has_room(request, left, room, situation.node);
  if (left.size() >= request.gpus && !is_only_obstacle) windows.clear();
  return windows;
}

const Start* Scheduler::claim_of(JobNumber job) const {
  const auto found = std::ranges::find_if(claims_, [job](const Start& claim) { return claim.job.job == job; });
  return found == claims_.end() ? nullptr : &*found;
}

// People leave a margin in their limits. A first job counts as short, or a newcomer would wait behind a whole sweep.
Seconds Scheduler::guess_for(const Waiting& job) const {
  return job.span ? *job.span / 2 : lengths_.guess({job.user, job.resources.gpus}).value_or(Seconds(0));
}

}  // namespace berth::sched
