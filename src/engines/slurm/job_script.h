// The script that sbatch is given.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/request.h"

namespace berth::engines::slurm {

// The value that a script's directives give an option. Slurm reads them, so options that berth lacks are passed over.
std::optional<std::string> directive_in(std::string_view script, std::string_view name);

// A user's script goes as it is, with its arguments on sbatch's command line, unless something must happen first.
bool needs_wrapper(const Work& work, const std::string& notice_command);

// A script that takes no arguments, and runs the command or the user's script. It has that script's directives.
Result<std::string> wrapper_for(const Request& request, const Work& work, const std::string& notice_command);

}  // namespace berth::engines::slurm
