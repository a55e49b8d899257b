#include <unistd.h>

#include "compat/commands.h"
#include "compat/job_search.h"
#include "compat/jobs.h"
#include "compat/submission.h"
#include "queue/streams.h"
#include "requests/job_script.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/spawn.h"

namespace berth::compat {
namespace {

Result<std::string> text_of_script(const Arguments& arguments) {
  if (const std::optional<std::string> command = arguments.last("wrap")) {
    if (!arguments.operands.empty()) return fail("Script arguments not permitted with --wrap option");
    return fmt::format("#!/bin/sh\n{}\n", *command);
  }
  if (arguments.operands.empty()) return sys::read_all(STDIN_FILENO, "the script", kLargestScript);
  // Like Slurm's, this looks along PATH too.
  const std::string& name = arguments.operands[0];
  return sys::read_file(sys::exists(name) ? name : sys::find_program(name, sys::variable("PATH"), ".").value_or(name),
                        kLargestScript);
}

Result<int> test_only(queue::Client& client, const Request& request) {
  const auto answer = TRY(client.call<Explanation>(queue::Explain{
      .resources = request.resources, .exclusive = request.exclusive, .time_limit = request.time_limit}));
  if (answer.verdict == Explanation::Verdict::kCannotRun)
    return fail("Requested node configuration is not available: {}", answer.summary);
  remark("sbatch", answer.summary);
  return 0;
}

// The highest of its tasks' codes, with 1 for any that has none of its own.
Result<int> exit_as_job(queue::Client& client, JobNumber number) {
  client.be_patient();
  TRY(client.call<Tally>(queue::Await{.job = {.number = number}}));
  int highest = 0;
  TRY(find_jobs(client, {.ids = {{.number = number}}, .ended_since = Time()}, [&](const ListedJob& task) {
    const Outcome& outcome = task.view.record.outcome;
    const int code = outcome.signal ? 0 : outcome.exit_code.value_or(0);
    highest = std::max({highest, code, outcome.state == JobState::kCompleted ? 0 : 1});
  }));
  return highest;
}

}  // namespace

Result<int> sbatch(Strings words) {
  const Options table = requests::options_of(requests::Command::kSbatch);
  Arguments arguments = TRY(parse_arguments(table, std::move(words), Operands::kEndOptions));
  const std::string text = TRY(text_of_script(arguments));
  const std::string path = arguments.operands.empty() ? "" : arguments.operands[0];
  // A script that is not one is a failure, and a directive that is wrong is bad usage.
  TRY(requests::read_job_script(std::string(cut(text, '\n').first) + "\n", path.empty() ? "the script" : path)
          .map_error([](Error error) { return Failure(std::move(error)).blame(Blame::kOperation).error(); }));
  const requests::JobScript script = TRY(requests::read_job_script(text, path.empty() ? "the script" : path, table));
  std::vector<GivenOption> options = requests::personal_defaults(sys::current_environment());
  for (const requests::Directive& directive : script.directives) {
    if (!arguments.has("wrap")) options.push_back(directive.option);
  }
  append(options, options_in_environment("SBATCH"));
  arguments.options.insert(arguments.options.begin(), options.begin(), options.end());
  Asked asked = TRY(read_options(std::move(arguments), requests::Command::kSbatch));
  const Arguments given = asked.arguments;
  queue::Client client(TRY(queue::Home::locate()));
  Request& request = asked.request;
  if (given.has("test-only")) return test_only(client, request);

  if (request.name.empty())
    request.name = given.has("wrap") ? "wrap" : shorten(sys::name_of(path.empty() ? "sbatch" : path), kLongestName);
  if (request.streams.output.empty()) request.streams.output = request.array ? "slurm-%A_%a.out" : "slurm-%j.out";
  const std::string here = TRY(sys::working_folder());
  if (!request.has_dependencies()) TRY(queue::check_streams(request.streams, sys::resolve_path(here, request.folder)));
  Work work{.argv = script.interpreter,
            .script = std::string(script.text),
            .script_position = static_cast<std::uint32_t>(script.interpreter.size()),
            .environment = {"ENVIRONMENT=BATCH", "HOSTNAME=" + sys::host_name(), "SLURM_GTIDS=0", "SLURM_LOCALID=0",
                            "SLURM_NODEID=0", "SLURM_PROCID=0"}};
  if (!path.empty()) work.script_path = sys::resolve_path(here, path);
  if (sys::variable("TMPDIR").empty()) work.environment.emplace_back("TMPDIR=/tmp");
  if (!path.empty()) work.argv.insert(work.argv.end(), given.operands.begin() + 1, given.operands.end());
  queue::Submit submission = TRY(submission_of(client, std::move(asked), std::move(work),
                                               path.empty() ? "" : sys::resolve_path(here, path), true));
  Result<queue::Accepted> accepted = client.call<queue::Accepted>(std::move(submission));
  if (!accepted) return Failure(std::move(accepted.error())).in("Batch job submission failed").blame(Blame::kOperation);
  // Notices are left out, since some clients take anything on standard error for a failure.
  if (!given.has("quiet"))
    TRY(show(fmt::format("{}{}\n", given.has("parsable") ? "" : "Submitted batch job ", accepted->number)));
  return given.has("wait") ? exit_as_job(client, accepted->number) : 0;
}

}  // namespace berth::compat
