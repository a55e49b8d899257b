// The jobs that a command line names. The word "last", and the id of one run, such as Slurm's SLUID, are turned into
// the job's number here, so no engine's verbs see them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "engines/engine.h"
#include "engines/job_run.h"

namespace berth::cli {

// Whether the word is "last", which is the caller's newest job, or a task of that, such as "last_3".
bool names_last_job(std::string_view word);

// Says whether the word has the form that any engine gives to the id of one run.
bool is_run_id(std::string_view word);
// Looks up such an id. It fails if the id has another engine's form.
Result<engines::JobRun> run_named(const engines::Engine& engine, const std::string& id);

// Any other word stays as it is. The id of an earlier run is refused, since a number means the latest.
Result<std::string> numbered(engines::Engine& engine, const std::string& job);
Result<Strings> numbered(engines::Engine& engine, Strings jobs);
// It does the same within the values of --after and --dependency.
Result<std::vector<GivenOption>> with_numbered_dependencies(engines::Engine& engine, std::vector<GivenOption> options);

}  // namespace berth::cli
