#include <algorithm>

#include "sched/scheduler.h"

namespace berth::sched {

std::map<JobNumber, Time> Scheduler::forecast(Situation situation) const {
  constexpr std::size_t kMostJobs = 200;
  std::map<JobNumber, Time> starts;
  if (reservation_ && reservation_->start) starts[reservation_->job.job] = *reservation_->start;
  if (lines_.job_count() > kMostJobs) return starts;

  Scheduler trial(Seconds(1), patience_);
  std::tie(trial.usage_, trial.policies_, trial.reservation_) = std::tie(usage_, policies_, reservation_);
  for (const auto& [key, line] : lines_.by_age()) {
    for (const auto& [job, entry] : line->jobs) trial.set_ready(line->waiting(job), entry.tasks, line->moved);
  }
  std::vector<Running>& running = situation.running;
  const auto end_of = [](const Running& job) { return job.ends_by.value_or(Time::max()); };
  for (std::size_t steps = 0; steps < 2 * kMostJobs && trial.lines_.job_count() > 0 && !running.empty(); ++steps) {
    const auto next = std::ranges::min_element(running, {}, end_of);
    if (!next->ends_by) break;
    situation.now = std::max(situation.now, end_of(*next));
    trial.usage_.charge(next->user, next->rate, next->started, situation.now);
    running.erase(next);
    for (const Start& start : starts_among(trial.pass(situation))) {
      starts.try_emplace(start.job.job, situation.now);
      running.push_back(running_from(start, situation));
    }
  }
  return starts;
}

}  // namespace berth::sched
