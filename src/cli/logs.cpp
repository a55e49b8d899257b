#include "cli/job_names.h"
#include "cli/verb.h"

namespace berth::cli {
namespace {

Result<int> logs(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a job").help("for example: berth logs -f 12");
  const auto engine = TRY(engine_for(arguments));
  const std::string job = TRY(numbered(*engine, arguments.operands[0]));
  TRY(engine->logs(job, arguments.has("follow")));
  return 0;
}

}  // namespace

Verb logs_verb() {
  return {.usage = "[OPTIONS] JOB",
          .details = "Only a job's owner and root can read its output.\n\n  berth logs -f 12\n  berth logs 13_4\n",
          .options = {{"follow", 'f', "", "wait for the job to start, and go on until it ends"}, engine_option()},
          .most_operands = 1,
          .run = logs};
}

}  // namespace berth::cli
