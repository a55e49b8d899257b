#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "cli/job_names.h"
#include "cli/verb.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<int> wait(const Arguments& arguments) {
  constexpr std::size_t kMostShown = 10;
  const auto engine = TRY(engine_for(arguments));
  const Strings jobs = TRY(numbered(*engine, arguments.operands));
  engines::Vigil vigil;
  if (const std::optional<std::string> timeout = arguments.last("timeout"))
    vigil.deadline = sys::deadline_in(TRY(in_context("--timeout", parse_duration(*timeout))));
  sys::Progress progress;
  if (::isatty(STDERR_FILENO) == 1) {
    vigil.show_progress = [&](const JobId& job, const TaskCounts& counts) {
      if (counts.total() == 1)
        return progress.show(fmt::format("job {} is {}", to_string(job), counts.running > 0 ? "running" : "waiting"));
      progress.show(fmt::format("job {}: {} of {} tasks have ended: {}", to_string(job), counts.ended(), counts.total(),
                                describe(counts)));
    };
  }
  Result<Tally> waited = engine->wait(jobs, vigil);
  progress.clear();
  Tally tally = TRY(std::move(waited));
  tally.examples.resize(std::min(tally.examples.size(), kMostShown));
  for (const Record& record : tally.examples) sys::tell(fmt::format("job {} {}", record.job, describe(record.outcome)));
  if (tally.not_completed > tally.examples.size()) {
    sys::tell(fmt::format("{} more did not complete; `berth history` shows them",
                          tally.not_completed - tally.examples.size()));
  }
  if (tally.is_partial) sys::tell("the time to wait has run out, and the jobs that have not ended go on");
  return tally.not_completed == 0 && !tally.is_partial ? 0 : 1;
}

}  // namespace

Verb wait_verb() {
  return {
      .usage = "[OPTIONS] [JOB...]",
      .details = R"(It exits with 0 if they all completed. With no JOB it waits for all of yours, and also counts those
that have failed since you last waited for them.

  berth submit -- ./a; berth submit -- ./b; berth wait && echo both worked
)",
      .options = {{"timeout", 0, "TIME", "give up after this long, and exit with 1: 90 (minutes), 30s, 2h", 1},
                  engine_option()},
      .run = wait};
}

}  // namespace berth::cli
