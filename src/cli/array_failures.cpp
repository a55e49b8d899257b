#include "cli/array_failures.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "check/why.h"
#include "cli/task_commands.h"
#include "sys/host.h"

namespace berth::cli {
namespace {

// Each output is a file to open and, on a cluster, a question to the engine.
constexpr Seconds kLongestReading{10};
constexpr Bytes kMostOfOneOutput = 64 * kKiB;

// Messages that differ only in their numbers, such as a size or a line, have one cause.
std::string without_numbers(std::string_view message) {
  std::string shape;
  for (const char c : message) {
    if (c < '0' || c > '9') {
      shape += c;
    } else if (!shape.ends_with('#')) {
      shape += '#';
    }
  }
  return shape;
}

std::string cause_from_output(engines::Engine& engine, const Record& task) {
  const auto end_of = [&](Stream stream) { return engine.end_of_output(task, stream, kMostOfOneOutput); };
  return check::cause_in_output(end_of(Stream::kOutput), end_of(Stream::kErrors));
}

Parameters parameters_common_to(const TaskCommands& sweep, const Indices& tasks) {
  Parameters common;
  for (const std::uint32_t index : tasks) {
    const Parameters own = sweep.parameters_of(index);
    if (index == *tasks.begin()) common = own;
    std::erase_if(common, [&](const Parameter& each) { return std::ranges::count(own, each) == 0; });
    if (common.empty()) break;
  }
  return common;
}

// The values that all of the tasks have, apart from those that the whole sweep has.
std::string shared_parameters(const TaskCommands& sweep, const Indices& tasks, const Parameters& constant) {
  Strings shared;
  for (const Parameter& each : parameters_common_to(sweep, tasks)) {
    if (std::ranges::count(constant, each) == 0) shared.push_back(each.name + "=" + each.value);
  }
  return join(shared, ", ");
}

}  // namespace

void add_failures(engines::Engine& engine, const NamedJob& job, Explanation& answer) {
  struct Group {
    std::string outcome;
    std::string said;  // By the first of the tasks.
    bool others_differ = false;
    Indices tasks;
  };
  std::map<std::string, Group> by_cause;
  Indices all;
  const sys::Instant deadline = sys::deadline_in(kLongestReading);
  for (const Record& task : job.tasks) {
    Indices indices = expand(indices_of(task));
    all.insert(indices.begin(), indices.end());
    if (!is_over(task) || task.outcome.state == JobState::kCompleted) continue;
    std::string said;
    if (task.outcome.state == JobState::kFailed && task.started)
      said = sys::steady_now() < deadline ? cause_from_output(engine, task)
                                          : "their output was not read, for lack of time";
    const std::string outcome = describe(task.outcome);
    Group& group = by_cause[outcome + '\n' + without_numbers(said)];
    if (group.tasks.empty()) group = {.outcome = outcome, .said = said};
    group.others_differ = group.others_differ || said != group.said;
    group.tasks.merge(indices);
  }
  if (by_cause.empty()) return;

  const Work work = engine.recall(job.id).value_or(Submission()).work;
  const TaskCommands sweep(work);
  const Parameters constant = parameters_common_to(sweep, all);
  for (const auto& [key, group] : by_cause) {
    const std::string opening = group.others_differ ? ", with errors like: " : ": ";
    answer.failures.push_back({.tasks = name_tasks(job.id.number, group.tasks),
                               .count = group.tasks.size(),
                               .cause = group.outcome + (group.said.empty() ? "" : opening + group.said),
                               .parameters = shared_parameters(sweep, group.tasks, constant)});
  }
  std::ranges::stable_sort(answer.failures, std::greater(), &Explanation::Failures::count);

  // The engine's own answer is about one task.
  const TaskCounts counts = count_tasks(job.tasks);
  answer.notes.insert(answer.notes.begin(), answer.summary);
  answer.summary = fmt::format("job {} has {} tasks: {}", job.id.number, counts.total(), describe(counts));
  if (counts.failed > 0)
    answer.help += fmt::format("{}`berth rerun {} --failed` runs those that failed again",
                               answer.help.empty() ? "" : "; ", job.id.number);
}

}  // namespace berth::cli
