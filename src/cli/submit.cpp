#include <cerrno>

#include "cli/job_draft.h"
#include "cli/verb.h"
#include "requests/job_script.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<std::string> read_script(const std::string& path) {
  Result<std::string> text =
      path == "-" ? sys::read_all(STDIN_FILENO, "the script", kLargestScript) : sys::read_file(path, kLargestScript);
  if (text) return text;
  const bool too_large = text.error().code == EFBIG;
  return Failure(std::move(text.error()))
      .blame(too_large ? Blame::kOperation : Blame::kInput)
      .help(too_large ? "keep data in files of its own; to run a program, put -- before it"
                      : "to queue a command instead of a script, put -- before it");
}

// The operands go to the engine as they are.
Result<JobDraft> draft_command(const Arguments& arguments, std::unique_ptr<engines::Engine> engine,
                               std::string script) {
  Request request = TRY(read_request(arguments, *engine));
  return draft_job(std::move(engine), std::move(request), {.argv = arguments.operands, .script = std::move(script)},
                   sys::name_of(arguments.operands[0]));
}

Result<JobDraft> draft_from_script(const Arguments& arguments, std::unique_ptr<engines::Engine> engine) {
  const std::string& path = arguments.operands[0];
  const std::string text = TRY(read_script(path));
  if (engine->takes_sbatch_options()) {
    if (text.empty()) return bad_input("{} is empty", path);
    return draft_command(arguments, std::move(engine), text);
  }
  const requests::JobScript script = TRY(script_for(*engine, text, path));
  Request request = TRY(read_request(arguments, *engine, script, path));
  if (script.first_late_directive != 0) {
    sys::tell(fmt::format("{}:{}: #SBATCH after the first command is ignored, as it is by Slurm", path,
                          script.first_late_directive));
  }
  Work work{.argv = script.interpreter,
            .script = std::string(script.text),
            .script_position = static_cast<std::uint32_t>(script.interpreter.size()),
            .slurm_variables = !script.directives.empty()};
  work.argv.insert(work.argv.end(), arguments.operands.begin() + 1, arguments.operands.end());
  return draft_job(std::move(engine), std::move(request), std::move(work), path == "-" ? "script" : sys::name_of(path));
}

Result<int> submit(const Arguments& arguments) {
  const Strings& operands = arguments.operands;
  if (operands.empty())
    return bad_input("there is no script or command to queue")
        .help("for example: berth submit --gpus 1 -- python train.py");
  std::unique_ptr<engines::Engine> engine = TRY(engine_for(arguments));
  JobDraft job = TRY(arguments.after_dashes ? draft_command(arguments, std::move(engine), "")
                                            : draft_from_script(arguments, std::move(engine)));
  TRY(check_program(job));
  const std::string id = TRY(job.engine->submit(std::move(job.request), std::move(job.work)));
  return in_context(fmt::format("job {} is queued", id), print(id + "\n"));
}

}  // namespace

Verb submit_verb() {
  return {
      .usage = "[OPTIONS] SCRIPT [ARGUMENT...]\n       berth submit [OPTIONS] -- COMMAND...",
      .details =
          R"(A script is copied now, and "-" reads it from standard input. Its #SBATCH lines are honoured, and options
given here override them. Without --output, `berth logs JOB` shows the output.

  berth submit --gpus 4 train.sh
  berth submit --gpus 1 --array 0-99%4 -- sh -c 'python sweep.py --seed $BERTH_ARRAY_TASK_ID'
  berth submit --after 12 -- python report.py
)",
      .options = requests::options_of(requests::Command::kSubmit),
      .operands = Operands::kEndOptions,
      .run = submit};
}

}  // namespace berth::cli
