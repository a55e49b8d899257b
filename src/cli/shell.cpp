#include "cli/job_draft.h"
#include "cli/verb.h"
#include "sys/environment.h"
#include "sys/users.h"

namespace berth::cli {
namespace {

Result<int> shell(const Arguments& arguments) {
  Strings command = arguments.operands;
  if (command.empty()) {
    std::string program = sys::variable("SHELL");
    if (program.empty()) program = sys::find_account(::geteuid()).value_or(sys::Account()).shell;
    command = {program.empty() ? "/bin/sh" : program};
  }
  return run_attached(arguments, std::move(command), Manner::kShell);
}

}  // namespace

Verb shell_verb() {
  return {.usage = "[OPTIONS] [-- COMMAND...]",
          .details =
              R"(The shell is $SHELL. It sees the job's cards, and so does each `berth run` inside it. The job ends when
the shell exits or its terminal closes.

  berth shell --gpus 1 --time 4h
)",
          .options = requests::options_of(requests::Command::kShell),
          .operands = Operands::kEndOptions,
          .exits_as_command = true,
          .run = shell};
}

}  // namespace berth::cli
