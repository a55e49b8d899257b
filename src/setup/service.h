// The systemd units of a queue that every user shares.
#pragma once

#include <vector>

#include "setup/files.h"
#include "setup/target.h"

namespace berth::setup {

Target service_target();

// Returns the units that are installed with berth, which find it wherever that is, and a berth.toml to start from.
std::vector<SetupFile> packaged_files();

}  // namespace berth::setup
