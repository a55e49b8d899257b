#include "cli/job_draft.h"
#include "cli/verb.h"

namespace berth::cli {
namespace {

Result<int> run(const Arguments& arguments) {
  if (arguments.operands.empty())
    return bad_input("there is no command to run").help("for example: berth run --gpus 1 -- python train.py");
  return run_attached(arguments, arguments.operands, arguments.has("pty") ? Manner::kTerminal : Manner::kPlain);
}

}  // namespace

Verb run_verb() {
  return {.usage = "[OPTIONS] -- COMMAND...",
          .details =
              R"(Inside a job or a shell of berth's, this starts a step, which shares that job's cards. Steps that ask
for --gpus get different cards, and wait for each other if need be.

It exits as the command did, or with 125 if the job could not run or was lost.

  berth run --gpus 2 -- python train.py
  berth run --gpus 1 --gpu-mem 40G --time 2h -- python evaluate.py
)",
          .options = requests::options_of(requests::Command::kRun),
          .operands = Operands::kEndOptions,
          .exits_as_command = true,
          .run = run};
}

}  // namespace berth::cli
