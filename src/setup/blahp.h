// What a grid gateway adds to a job that asks for GPUs.
#pragma once

#include <string_view>

#include "setup/files.h"

namespace berth::setup {

// `print_directives` is the shell code that prints the engine's directives. It runs only after $count and $model, which
// may be empty, have been checked.
SetupFile blahp_file(std::string_view engine, std::string_view print_directives);

}  // namespace berth::setup
