#include "cli/task_commands.h"

#include <algorithm>
#include <cstddef>

namespace berth::cli {

Result<Strings> TaskCommands::command_of(std::optional<std::uint32_t> index) const {
  Strings argv = work_.argv;
  if (index && is_in_sweep(index)) argv = TRY(tasks_.command_of(*index, argv, work_.script_position));
  if (!is_in_sweep(index) && work_.sweep.has_lines()) argv.emplace_back("LINE");
  if (work_.script.empty()) return argv;
  // For sbatch, which reads the #! line itself, the first word is the script.
  argv.erase(argv.begin(), argv.begin() + std::max<std::ptrdiff_t>(work_.script_position, 1));
  argv.insert(argv.begin(), work_.script_path.empty() ? "SCRIPT" : work_.script_path);
  return argv;
}

Parameters TaskCommands::parameters_of(std::optional<std::uint32_t> index) const {
  if (!index || !is_in_sweep(index)) return {};
  return tasks_.parameters_of(*index);
}

}  // namespace berth::cli
