// What Slurm's own commands accept, in any release from 17.02 to 26.05.
#pragma once

#include <string_view>
#include <vector>

#include "base/options.h"

namespace berth::formats::slurm {

// Also salloc's.
const Options& sbatch_options();
const Options& srun_options();

// Stricter than berth's own readers, which also take "1.5G" and "2h".
bool is_size(std::string_view text);
bool is_time(std::string_view text);

// The variables that Slurm sets in a job or reads from it.
const std::vector<std::string_view>& variables();

}  // namespace berth::formats::slurm
