#include <cstdlib>

#include "cli/verb.h"
#include "compat/commands.h"
#include "sys/files.h"

namespace berth::cli {
namespace {

// The files of `berth setup slurm-commands` have berth for their interpreter, and may name the queue.
void take_home_from(const std::string& path) {
  const std::string text = contains(path, "/") ? sys::read_value(path) : "";
  for (const std::string_view line : split(text, '\n')) {
    if (cut(line, '=').first == "BERTH_HOME") ::setenv("BERTH_HOME", std::string(cut(line, '=').second).c_str(), 0);
  }
}

Result<int> slurm(const Arguments& arguments) {
  const std::string name = arguments.operands.empty() ? "" : sys::name_of(arguments.operands[0]);
  if (!is_among(name, compat::kCommands)) return bad_input("name one of: {}", compat::kCommands);
  take_home_from(arguments.operands[0]);
  return compat::run_command(name, {arguments.operands.begin() + 1, arguments.operands.end()});
}

}  // namespace

Verb slurm_verb() {
  return {
      .usage = "sbatch | srun | salloc | squeue | scancel | sinfo | sacct | sacctmgr | scontrol [ARGUMENT...]",
      .details = R"(These are served by this machine's own queue, and need no Slurm. To have them under their own names:

  berth setup slurm-commands --out ~/.local/slurm && export PATH=~/.local/slurm:$PATH
)",
      .operands = Operands::kEndOptions,
      .run = slurm};
}

}  // namespace berth::cli
