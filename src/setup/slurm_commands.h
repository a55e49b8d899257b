// The files that give berth's own sbatch, srun and the rest their usual names.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "setup/files.h"

namespace berth::setup {

// `commands` has the names, with spaces between them.
Result<Setup> slurm_commands_setup(const std::string& folder, std::string_view commands);

}  // namespace berth::setup
