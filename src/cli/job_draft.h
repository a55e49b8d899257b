// From a command line to a job: what `run`, `submit` and `shell` have in common.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "cli/verb.h"
#include "engines/engine.h"
#include "model/request.h"
#include "requests/commands.h"
#include "requests/job_script.h"
#include "requests/request_options.h"

namespace berth::cli {

struct JobDraft {
  Request request;
  Work work;
  std::unique_ptr<engines::Engine> engine;
};

// The command line's options override the script's, and for `submit` both override the personal defaults.
Result<Request> read_request(const Arguments& arguments, engines::Engine& engine, requests::Command command,
                             const requests::JobScript& script = {}, std::string_view path = "");

// As much of a script as berth must read for this engine.
Result<requests::JobScript> script_for(const engines::Engine& engine, std::string_view text, std::string_view path);

// Completes `work`, which has its command, with this process's surroundings. The job is called `name` unless the
// request says otherwise.
//
// What would plainly fail when the job starts, such as an unwritable output file, is refused now. A job with
// dependencies is let through, since an earlier job may create what it needs.
Result<JobDraft> draft_job(std::unique_ptr<engines::Engine> engine, Request request, Work work, std::string_view name);

// The refusals of draft_job(), for a job that is complete already.
Result<> check_job(const JobDraft& job);

// Whether the job's program is there to be run.
Result<> check_program(const JobDraft& job);

enum class Manner : std::uint8_t { kPlain, kTerminal, kShell };
// Runs the command attached, and returns the code to exit with.
Result<int> run_attached(const Arguments& arguments, Strings command, Manner manner);

}  // namespace berth::cli
