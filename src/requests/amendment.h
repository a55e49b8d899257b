// Changing a job that has been submitted, for `update`, `rerun` and `scontrol update`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/array.h"
#include "model/request.h"
#include "requests/dialect.h"

namespace berth::requests {

// Each option replaces what the request had for the same thing, and the rest stays. The options are those of `submit`,
// and also `--time +1h`, `--array %4` for the throttle alone, and `--after none`. The variables and labels that
// describe the job to Slurm's clients follow. Returns the options that were ignored.
Result<Strings> amend(Submission& job, std::vector<GivenOption> options, Dialect dialect);

// What a last `--time +1h` adds, which `--time -1h` takes away.
Result<std::optional<Seconds>> time_added_by(const std::vector<GivenOption>& options);

// Takes away what said when the job may start: its dependencies, its hold and its --begin.
void forget_conditions(Request& request);

// The value that the request passes on to sbatch for an option, if it has one.
std::optional<std::string> passed_on_value(const Request& request, std::string_view option);

// On Slurm, an array is among the options that are passed on.
std::optional<Array> array_of(const Request& request);
// Has the array run only those of its tasks. They are told the same count of tasks as before.
void keep_to_tasks(Submission& job, const Indices& tasks, Dialect dialect);

}  // namespace berth::requests
