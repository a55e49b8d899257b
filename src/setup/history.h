// The files with which a host forwards its records to a shared history.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"
#include "queue/home.h"
#include "setup/files.h"
#include "setup/target.h"

namespace berth::setup {

// Returns the service and the timer that run `history sync` with these variables.
std::vector<SetupFile> sync_units(const std::string& program, const queue::Home& home, const Strings& variables);
// Returns what every node of a cluster needs: those units, a berth.toml for the engine, and the database's schema.
// The berth.toml keeps all that the one in the invocation's folder has.
Result<std::vector<SetupFile>> history_files(const Invocation& invocation, const queue::Home& home,
                                             std::string_view engine, const Strings& variables);
// The options that history_files() reads.
Options database_options();

}  // namespace berth::setup
