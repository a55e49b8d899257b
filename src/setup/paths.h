// The paths that go into generated scripts and units.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "queue/home.h"
#include "setup/files.h"

namespace berth::setup {

// Returns BERTH_HOME, or else the system's home. It fails if that path, or this program's, cannot stand in a systemd
// unit.
Result<queue::Home> home_to_set_up();
// Returns the folder that BERTH_HOME names, or an empty string if that is not set.
Result<std::string> named_home();
// Quotes the text for a shell, unless it needs no quotes.
std::string shell_word(std::string_view text);
// Adds a warning if a user other than root could replace the program at `path`, which root will run.
void warn_if_replaceable(const std::string& path, Setup& setup);

}  // namespace berth::setup
