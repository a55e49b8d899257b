#include "queue/daemon/explaining_order.h"

#include <algorithm>
#include <optional>

#include "sched/ordinary_pass.h"
#include "sched/preemption.h"

namespace berth::queue {
namespace {

std::string standing_of_users(State& state, const sched::Waiting& own, Time now) {
  constexpr std::size_t kMostUsers = 10;
  const sched::Scheduler& scheduler = state.ledger.scheduler();
  Strings users;
  for (const auto& [user, heads] : scheduler.lines().heads()) {
    if (users.size() < kMostUsers || user == own.user)
      users.push_back(fmt::format("{} {:.1f}", state.name_of(user), scheduler.usage().of(user, now) / 3600));
  }
  const Seconds guess = scheduler.guess_for(own);
  return fmt::format(
      "users go by priority, and then by their recent GPU hours, the cards that they hold and what their next job is "
      "likely to take{}; hours of ended jobs: {}",
      guess > Seconds(0) ? ", which for this one is " + format_roughly(guess) : "", join(users, ", "));
}

// Whether time limits tell when the job will have room.
bool has_known_start(const sched::Waiting& own, const sched::Situation& situation) {
  const sched::Node& node = situation.node;
  return sched::has_room(own.resources, sched::candidates_for(own.resources, node),
                         situation.for_ordinary_jobs().room_at(Time::max()), node);
}

std::string how_long_others_pass(const sched::Scheduler& scheduler, sched::Waiting own,
                                 const sched::Situation& situation) {
  own.round = 0;
  const sched::Line* const line = scheduler.lines().line_of(own);
  if (line == nullptr || has_known_start(own, situation)) return "";
  if (const JobNumber head = line->jobs.begin()->first; head != own.job)
    return fmt::format("its owner's job {} asks for the same, and goes before it", head);
  if (scheduler.reservation() && scheduler.reservation()->job.job == own.job)
    return "it has waited long enough that what it needs is now kept idle for it, as it becomes free";
  return fmt::format(
      "the jobs in its way have no time limits, so nothing is kept idle for it yet, and jobs that fit may start first; "
      "that ends once it has waited {} times as long as those in its way are likely to run, and by {} at the latest",
      sched::kWaitForEachIdleSecond, format_local(line->moved + scheduler.last_patience()));
}

}  // namespace

std::string describe_resources(const Resources& resources) {
  Strings parts;
  if (resources.gpus > 0)
    parts.push_back(count_of(resources.gpus, "GPU") +
                    (resources.gpu_type.empty() ? "" : " of type " + resources.gpu_type));
  if (resources.counted_cpus() > 0) parts.push_back(count_of(resources.counted_cpus(), "CPU"));
  if (resources.memory > 0) parts.push_back(format_size(resources.memory));
  return join(parts, ", ");
}

std::string job_ahead(const State& state, const sched::Waiting& own) {
  const std::optional<sched::Reservation>& reservation = state.ledger.scheduler().reservation();
  if (!reservation || reservation->job.job == own.job || own.preemptible == Preemptible::kAlways) return "";
  const Resources& theirs = reservation->job.resources;
  const Resources& wanted = own.resources;
  const bool competes = (theirs.gpus > 0 && wanted.gpus > 0) ||
                        (theirs.counted_cpus() > 0 && wanted.counted_cpus() > 0) ||
                        (theirs.memory > 0 && wanted.memory > 0);
  const Seconds window = reservation->start.value_or(sys::now()) - sys::now();
  if (!competes || (own.span && own.span <= window)) return "";
  return fmt::format(
      "job {} goes first, and waits for {}{}", reservation->job.job, describe_resources(theirs),
      window > Seconds(0) ? "; until then there is time for a --time of " + format_duration(window) : "");
}

Strings reservations_in_the_way(const State& state, const sched::Waiting& own, const sched::Situation& situation) {
  Strings obstacles;
  for (const sched::Window& window : state.ledger.scheduler().windows_in_the_way(own, situation)) {
    std::string text =
        fmt::format("{} {} {}", count_of(window.cards.size(), "card"), window.cards.size() == 1 ? "is" : "are",
                    describe(*state.ledger.calendar().find(window.id), situation.now));
    if (window.from > situation.now && own.preemptible != Preemptible::kAlways)
      text += fmt::format(", and {}; until then there is time for a --time of {}",
                          own.span ? "its time limit runs into that" : "a job without a time limit could run into that",
                          format_duration(window.from - situation.now));
    obstacles.push_back(std::move(text));
  }
  return obstacles;
}

std::string tasks_giving_way(const State& state, const sched::Waiting& own, const sched::Situation& situation) {
  if (state.ledger.scheduler().claim_of(own.job) == nullptr) return "";
  Strings tasks;
  Time latest = situation.now;
  for (const sched::Running& task : situation.running) {
    if (!task.is_preemptible || !task.stopping_since) continue;
    tasks.push_back(to_string(task.id));
    latest = std::max(latest, *task.stopping_since + situation.notice);
  }
  return fmt::format("preempted job {} to save its work and end, which takes {} more at most",
                     shorten(join(tasks, ", "), 200), format_roughly(latest - situation.now));
}

Strings notes_on_order(State& state, const sched::Waiting& own, const sched::Situation& situation) {
  const sched::Scheduler& scheduler = state.ledger.scheduler();
  if (own.preemptible == Preemptible::kAlways)
    return {
        fmt::format("it is preemptible, so it gets what ordinary jobs leave idle; among preemptible jobs those that "
                    "have run least go "
                    "first, and one that has started keeps its cards against the others for at least {}",
                    format_roughly(sched::kShortestTurn))};
  Strings notes = {how_long_others_pass(scheduler, own, situation)};
  if (scheduler.lines().heads().size() > 1) notes.push_back(standing_of_users(state, own, situation.now));
  if (own.preemptible == Preemptible::kPastGpuLimit && scheduler.limit_on(own, situation) == sched::Limit::kGpus)
    notes.emplace_back("it starts as a preemptible job as soon as cards are idle");
  std::erase(notes, "");
  return notes;
}

}  // namespace berth::queue
