#pragma once

#include <vector>

#include "setup/files.h"

namespace berth::cli {

// The first argument with which the build has berth write what is installed beside it, into the folder that follows.
constexpr const char* kInstallablesVerb = "_installables";

// From the tables that --help is made of. Their names are those under the folder share.
std::vector<setup::SetupFile> manual_pages();
std::vector<setup::SetupFile> completions();

}  // namespace berth::cli
