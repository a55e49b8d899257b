// One job that a command line names, with its tasks.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "engines/engine.h"
#include "model/job.h"
#include "model/task_list.h"

namespace berth::cli {

struct NamedJob {
  JobId id;        // If a task was named by its own number, this is its usual id.
  TaskList tasks;  // In the order of their indices, and never none.

  [[nodiscard]] bool is_whole_array() const { return !id.task && is_array(tasks); }
};

// History stands in for a cluster's engine that has forgotten the job.
Result<NamedJob> find_job(engines::Engine& engine, const std::string& word);

// Nothing unless the word is the number of an array.
std::optional<NamedJob> find_array(engines::Engine& engine, const std::string& word);

// The latest attempt of each of the job's tasks that history has. It is empty if history cannot be read.
TaskList recorded_tasks(engines::Engine& engine, const JobId& id);

}  // namespace berth::cli
