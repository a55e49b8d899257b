#include <algorithm>

#include "cli/job_names.h"
#include "cli/verb.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<int> wait(const Arguments& arguments) {
  constexpr std::size_t kMostShown = 10;
  const auto engine = TRY(engine_for(arguments));
  const Strings jobs = TRY(numbered(*engine, arguments.operands));
  Tally tally = TRY(engine->wait(jobs));
  tally.examples.resize(std::min(tally.examples.size(), kMostShown));
  for (const Record& record : tally.examples) sys::tell(fmt::format("job {} {}", record.job, describe(record.outcome)));
  if (tally.not_completed > tally.examples.size()) {
    sys::tell(fmt::format("{} more did not complete; `berth history` shows them",
                          tally.not_completed - tally.examples.size()));
  }
  return tally.not_completed == 0 ? 0 : 1;
}

}  // namespace

Verb wait_verb() {
  return {
      .usage = "[OPTIONS] [JOB...]",
      .details = R"(It exits with 0 if they all completed. With no JOB it waits for all of yours, and also counts those
that have failed since you last waited for them.

  berth submit -- ./a; berth submit -- ./b; berth wait && echo both worked
)",
      .options = {engine_option()},
      .run = wait};
}

}  // namespace berth::cli
