// The lines of sh that the scripts which berth gives to sbatch and qsub have in common.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/request.h"

namespace berth::engines {

// One word of sh that stands for the text. No line of it starts with #$, which qsub would obey, or ends in a carriage
// return, which sbatch would refuse.
std::string in_quotes(std::string_view text);

// Lines that put the command into "$@" or, for a script, its arguments. A sweep's script has every task's, and chooses
// by the engine's variable for the index. So a value is only ever a quoted word, and the job needs no other file.
Result<std::string> argument_lines(const Request& request, const Work& work, std::size_t first,
                                   std::string_view index_variable);

// A line that copies the user's script to the file that `target`, which is a word of sh, names.
std::string script_copying_line(const Work& work, std::string_view target);

}  // namespace berth::engines
