#pragma once

#include <string>

#include "queue/home.h"
#include "setup/files.h"

namespace berth::engines::slurm {

// Adds the hooks' scripts, and a hooks.conf that goes with the site's own scripts. Returns the commands that link the
// hooks in among those, where that is the way to run them.
std::string add_hook_files(const std::string& folder, const queue::Home& home, setup::Setup& setup);

}  // namespace berth::engines::slurm
