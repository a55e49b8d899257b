#include "cli/detached_shell.h"
#include "cli/job_draft.h"
#include "cli/verb.h"

namespace berth::cli {
namespace {

Result<int> shell(const Arguments& arguments) {
  Strings command = arguments.operands;
  if (command.empty()) command = {users_shell()};
  if (arguments.has("detach")) return start_detached_shell(arguments, command);
  return run_attached(arguments, std::move(command), Manner::kShell);
}

}  // namespace

Verb shell_verb() {
  return {.usage = "[OPTIONS] [-- COMMAND...]",
          .details =
              R"(The shell is $SHELL. It sees the job's cards, and so does each `berth run` inside it. The job ends when
the shell exits or its terminal closes. With --detach it runs in tmux, and ends only when the shell exits.

  berth shell --gpus 1 --time 4h
  berth shell --gpus 1 --detach && berth attach last
)",
          .options = requests::options_of(requests::Command::kShell) +
                     Options{{"detach", 0, "", "print the job's id; `berth attach` joins it, as often as you like", 1}},
          .operands = Operands::kEndOptions,
          .exits_as_command = true,
          .run = shell};
}

}  // namespace berth::cli
