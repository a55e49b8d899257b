#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"

namespace berth::engines::sge {

// Where this host's cell is, and asking its commands. Users' text reaches them as arguments, never through a shell.

// $SGE_ROOT/$SGE_CELL/common
std::string common_folder();
std::string cluster_name();

Result<std::string> ask(const Strings& argv, std::string_view input = "", Strings variables = {});

}  // namespace berth::engines::sge
