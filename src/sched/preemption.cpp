#include "sched/preemption.h"

#include <algorithm>

namespace berth::sched {

std::vector<std::size_t> tasks_to_preempt(const Resources& request, const Situation& situation) {
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < situation.running.size(); ++i) {
    if (situation.running[i].is_preemptible) chosen.push_back(i);
  }
  if (chosen.empty()) return {};

  Situation trial = situation;
  const Candidates candidates = candidates_for(request, situation.node);
  const auto fits_after_stopping = [&] {
    for (Running& task : trial.running) task.ends_by.reset();
    for (const std::size_t task : chosen) trial.running[task].ends_by = trial.now;
    return has_room(request, candidates, trial.room_at(trial.now), trial.node);
  };
  if (!fits_after_stopping()) return {};

  // Each task is spared if it can be, beginning with the one that would lose the most work.
  std::vector<std::size_t> oldest_first = chosen;
  std::ranges::stable_sort(oldest_first, {}, [&](std::size_t task) { return situation.running[task].started; });
  for (const std::size_t task : oldest_first) {
    std::erase(chosen, task);
    if (!fits_after_stopping()) chosen.push_back(task);
  }
  return chosen;
}

}  // namespace berth::sched
