#include <vector>

#include "cli/job_names.h"
#include "cli/verb.h"
#include "requests/option_table.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<int> update(const Arguments& arguments) {
  const auto engine = TRY(engine_for(arguments));
  std::vector<GivenOption> options = TRY(with_numbered_dependencies(*engine, arguments.options));
  std::erase_if(options, [](const GivenOption& option) { return option.name == "engine"; });
  if (arguments.operands.empty() || options.empty())
    return bad_input("name a job, and what to change").help("for example: berth update 12 --time +1h");
  int code = 0;
  for (const JobId& job : TRY(parse_job_ids(TRY(numbered(*engine, arguments.operands))))) {
    Result<> done = engine->update(job, options);
    if (done) continue;
    // A mistake in the options would be the same for every job.
    if (done.error().blame == Blame::kInput) return Failure(std::move(done.error()));
    sys::tell(done.error());
    code = 1;
  }
  return code;
}

}  // namespace

Verb update_verb() {
  return {
      .usage = "JOB... OPTIONS",
      .details =
          R"(Any part of a waiting job's request can change, and the time limit, name and notices of a running one. The
owner's limits hold, unless root makes the change.

  berth update 12 --time +1h
  berth update last --gpus 2 --after none
  berth update 13 --array %8
)",
      .options = requests::options_of(requests::Command::kAmend),
      .run = update};
}

}  // namespace berth::cli
