#include <algorithm>
#include <tuple>

#include "sched/scheduler.h"

namespace berth::sched {
namespace {

// The next time at which a job reaches its limit or a reservation begins or ends.
std::optional<Time> next_change(const Situation& situation) {
  std::vector<Time> times;
  for (const Running& task : situation.running) {
    if (task.ends_by) times.push_back(std::max(*task.ends_by, situation.now));
  }
  for (const Window& window : situation.windows) {
    if (window.until > situation.now) times.push_back(window.from > situation.now ? window.from : window.until);
  }
  if (times.empty()) return std::nullopt;
  return std::ranges::min(times);
}

}  // namespace

std::map<JobNumber, Time> Scheduler::forecast(const Situation& situation) const {
  constexpr std::size_t kMostJobs = 200;
  std::map<JobNumber, Time> starts;
  if (reservation_ && reservation_->start) starts[reservation_->job.job] = *reservation_->start;
  for (const Start& claim : claims_) starts[claim.job.job] = situation.now + situation.notice;
  if (lines_.job_count() > kMostJobs) return starts;

  Scheduler trial({.patience = patience_, .reservation_lead = reservation_lead_});
  std::tie(trial.usage_, trial.lengths_, trial.policies_, trial.reservation_) =
      std::tie(usage_, lengths_, policies_, reservation_);
  for (const auto& [key, line] : lines_.by_age()) {
    for (const auto& [job, entry] : line->jobs) {
      Waiting ordinary = line->waiting(job);
      ordinary.preemptible = Preemptible::kNever;
      trial.set_ready(ordinary, entry.tasks, line->moved);
    }
  }
  Situation then = situation.for_ordinary_jobs();
  trial.claims_ = claims_;
  const auto run_pass = [&] {
    for (const Start& start : starts_among(trial.pass(then))) {
      starts.try_emplace(start.job.job, then.now);
      then.running.push_back(running_from(start, then));
    }
  };
  if (!claims_.empty()) run_pass();
  for (std::size_t steps = 0; steps < 2 * kMostJobs && trial.lines_.job_count() > 0; ++steps) {
    const std::optional<Time> next = next_change(then);
    if (!next) break;
    then.now = *next;
    const auto ending =
        std::ranges::find_if(then.running, [&](const Running& task) { return task.ends_by && task.ends_by <= next; });
    if (ending != then.running.end()) {
      trial.charge(*ending, then.now, then.node);
      then.running.erase(ending);
    }
    run_pass();
  }
  return starts;
}

}  // namespace berth::sched
