#include "sched/preemption.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <utility>

namespace berth::sched {
namespace {

constexpr std::array<Seconds, 3> kEndsOfRounds = {std::chrono::hours(1), std::chrono::hours(8), std::chrono::hours(64)};
// This covers every set of twelve tasks.
constexpr std::size_t kMostSetsTried = 4096;

// Moves to the next set of the same size among `count` tasks, and returns false after the last.
bool next_set(TaskSet& set, std::size_t count) {
  for (std::size_t place = set.size(); place-- > 0;) {
    if (set[place] + set.size() - place == count) continue;
    std::iota(set.begin() + static_cast<std::ptrdiff_t>(place), set.end(), set[place] + 1);
    return true;
  }
  return false;
}

TaskSet first_set(std::size_t size) {
  TaskSet set(size);
  std::iota(set.begin(), set.end(), 0);
  return set;
}

// Each task is spared if it can be, beginning with the one that would cost the most.
TaskSet without_needless_tasks(const std::vector<double>& costs, const std::function<bool(const TaskSet&)>& is_enough) {
  TaskSet chosen = first_set(costs.size());
  TaskSet dearest_first = chosen;
  std::ranges::stable_sort(dearest_first, std::greater(), [&](std::size_t task) { return costs[task]; });
  for (const std::size_t task : dearest_first) {
    std::erase(chosen, task);
    if (!is_enough(chosen)) chosen.push_back(task);
  }
  return chosen;
}

}  // namespace

std::uint8_t round_after(Seconds has_run) {
  return static_cast<std::uint8_t>(std::ranges::upper_bound(kEndsOfRounds, has_run) - kEndsOfRounds.begin());
}

std::uint8_t round_of(const Running& task, Time now) { return round_after(task.ran_before + (now - task.started)); }

std::optional<Time> next_weakening(const Running& task, Time now) {
  if (now < task.started + kShortestTurn) return task.started + kShortestTurn;
  const std::uint8_t round = round_of(task, now);
  if (round == kEndsOfRounds.size()) return std::nullopt;
  return task.started + kEndsOfRounds.at(round) - task.ran_before;
}

TaskSet fewest_and_cheapest(const std::vector<double>& costs, const std::function<bool(const TaskSet&)>& is_enough) {
  const auto price_of = [&](const TaskSet& set) {
    double sum = 0;
    for (const std::size_t task : set) sum += costs[task];
    return std::pair(set.size(), sum);
  };
  TaskSet best = without_needless_tasks(costs, is_enough);
  std::size_t tried = 0;
  for (std::size_t size = 1; size <= best.size() && tried < kMostSetsTried; ++size) {
    TaskSet set = first_set(size);
    for (bool has_next = true; has_next && ++tried <= kMostSetsTried; has_next = next_set(set, costs.size())) {
      if (price_of(set) < price_of(best) && is_enough(set)) best = set;
    }
  }
  return best;
}

}  // namespace berth::sched
