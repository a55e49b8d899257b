#include "model/task_list.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace berth {

bool is_over(const Record& task) { return has_ended(task.outcome.state) && task.outcome.state != JobState::kRequeued; }

std::vector<IndexRange> indices_of(const Record& task) {
  std::string_view indices = cut(task.job, '_').second;
  if (indices.empty()) return {};
  if (indices.starts_with('[')) indices = cut(indices.substr(1), ']').first;
  return parse_array(indices).value_or(Array()).ranges;
}

bool is_array(const TaskList& tasks) { return !tasks.empty() && contains(tasks.front().job, "_"); }

void sort_by_index(TaskList& tasks) {
  std::ranges::stable_sort(tasks, {}, [](const Record& task) {
    const std::string_view indices = cut(task.job, '_').second;
    return to_number<std::uint32_t>(leading_digits(indices.substr(indices.starts_with('[') ? 1 : 0)));
  });
}

TaskCounts count_tasks(const TaskList& tasks) {
  TaskCounts counts;
  for (const Record& task : tasks)
    counts.add(task.outcome.state, contains(task.job, "[") ? count_indices(indices_of(task)) : 1);
  return counts;
}

const Record& telling_task(const TaskList& tasks) {
  return *std::ranges::min_element(tasks, {}, [](const Record& task) {
    const JobState state = task.outcome.state;
    return std::tuple(is_over(task), state == JobState::kPending, !is_failure(state), state == JobState::kCompleted);
  });
}

std::string name_tasks(JobNumber job, const Indices& indices) {
  if (indices.size() == 1) return to_string(JobId{.number = job, .task = *indices.begin()});
  return fmt::format("{}_[{}]", job, to_string(compress(indices)));
}

}  // namespace berth
