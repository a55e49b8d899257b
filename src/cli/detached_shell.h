// A shell that outlives its connection is a job that runs a tmux server of its own. The server's socket is in a folder
// that only the owner can enter, so it has nothing to do with the user's other tmux sessions.
#pragma once

#include <string>

#include "base/options.h"
#include "base/result.h"
#include "base/text.h"

namespace berth::cli {

// $SHELL, or else the user's own.
std::string users_shell();

// Queues the job, and prints its id.
Result<int> start_detached_shell(const Arguments& arguments, const Strings& command);

// The command that joins the shell whose socket is in that folder, on the host where it runs.
Strings joining_command(const std::string& tmux_folder);

}  // namespace berth::cli
