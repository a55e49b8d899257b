#include "cli/job_names.h"
#include "cli/verb.h"

namespace berth::cli {
namespace {

template <JobAction Action>
Result<int> change(const Arguments& arguments) {
  if (arguments.operands.empty() != arguments.has("all")) return bad_input("give either job ids or --all");
  const auto engine = TRY(engine_for(arguments));
  const Strings jobs = TRY(numbered(*engine, arguments.operands));
  return TRY(engine->change(Action, jobs)) ? 0 : 1;
}

template <JobAction Action>
Verb change_verb(std::string_view details) {
  return {.usage = "[OPTIONS] JOB... | --all",
          .details = details,
          .options = {{"all", 'a', "", "all of your own jobs"}, engine_option()},
          .run = change<Action>};
}

}  // namespace

Verb cancel_verb() {
  return change_verb<JobAction::kCancel>(R"(A running job gets TERM, and KILL ten seconds later (the kill_wait setting).

  berth cancel 12 13_4 '14_[10-99]'
)");
}

Verb hold_verb() {
  return change_verb<JobAction::kHold>(
      "A held job keeps its place. The tasks of an array that are running already go on.\n");
}

Verb release_verb() {
  return change_verb<JobAction::kRelease>("This undoes `berth hold` and `berth submit --hold`.\n");
}

}  // namespace berth::cli
