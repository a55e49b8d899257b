#pragma once

#include "check/script/job.h"
#include "check/script/trace.h"

namespace berth::check {

// How srun or mpirun would spread its tasks. Each is nothing where the script does not settle it.
struct Step {
  Count nodes;
  Count tasks;
  Count tasks_on_node;
  Count gpus_on_node;
  const Flag* binding = nullptr;  // What hides the other GPUs from each task.
  Count gpus_of_task;

  [[nodiscard]] Count gpus_in_view() const { return binding != nullptr ? gpus_of_task : gpus_on_node; }
};
// Of the script's own shell, if there is no launcher.
Step step_of(const ScriptJob& job, const Launcher* launcher);

}  // namespace berth::check
