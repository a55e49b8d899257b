#include "cli/named_job.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cli/job_names.h"
#include "model/record_join.h"

namespace berth::cli {

TaskList recorded_tasks(engines::Engine& engine, const JobId& id) {
  std::map<std::string, Record> latest;
  for (Record& attempt : join_nodes(engine.recorded_attempts(id))) latest[attempt.job] = std::move(attempt);
  TaskList tasks;
  for (auto& [name, task] : latest) tasks.push_back(std::move(task));
  return tasks;
}

Result<NamedJob> find_job(engines::Engine& engine, const std::string& word) {
  NamedJob job;
  job.id = TRY(parse_job_id(TRY(numbered(engine, word))));
  Result<TaskList> known = engine.tasks_of(job.id);
  if (!known) {
    // Only a job that has ended can have been forgotten.
    job.tasks = recorded_tasks(engine, job.id);
    if (job.tasks.empty() || !std::ranges::all_of(job.tasks, is_over)) return Failure(std::move(known.error()));
  } else {
    job.tasks = *std::move(known);
  }
  sort_by_index(job.tasks);
  if (const Result<JobId> own = parse_job_id(job.tasks.front().job); own && own->number != job.id.number) job.id = *own;
  return job;
}

std::optional<NamedJob> find_array(engines::Engine& engine, const std::string& word) {
  if (!is_digits(word)) return std::nullopt;
  Result<NamedJob> job = find_job(engine, word);
  if (!job || !job->is_whole_array()) return std::nullopt;
  return *std::move(job);
}

}  // namespace berth::cli
