#include <cerrno>

#include "cli/describing.h"
#include "cli/named_job.h"
#include "cli/verb.h"
#include "output/job_json.h"
#include "sys/host.h"
#include "sys/terminal.h"
#include "views/job.h"

namespace berth::cli {
namespace {

Result<int> show_script(engines::Engine& engine, const JobId& id) {
  const Submission submitted = TRY(engine.recall(id));
  if (submitted.work.script.empty()) return fail("job {} is a command, and has no script", to_string(id));
  return print(submitted.work.script);
}

Result<int> show(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a job").help("for example: berth show 12, or berth show last");
  const auto engine = TRY(engine_for(arguments));
  const NamedJob job = TRY(find_job(*engine, arguments.operands[0]));
  if (arguments.has("script")) return show_script(*engine, job.id);

  const auto [description, gap] = describe_job(*engine, job);
  TRY(print(arguments.has("json") ? output::job_to_json(description) + "\n"
                                  : views::job_text(description, sys::now(), colour_wanted())));
  if (!gap) return 0;
  sys::tell(*gap);
  return gap->code == ENOENT ? 0 : 1;
}

}  // namespace

Verb show_verb() {
  return {.usage = "[OPTIONS] JOB",
          .details = R"(Only the job's owner and root see its command. That is kept for 30 days after the job's end (the
keep_commands setting).

  berth show last
  berth show 13_4
)",
          .options = {kJsonOption, {"script", 0, "", "print the job's copy of its script"}, engine_option()},
          .most_operands = 1,
          .run = show};
}

}  // namespace berth::cli
