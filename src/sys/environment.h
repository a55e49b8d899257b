#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace berth::sys {

// This process's value of a variable. Empty if it is unset.
std::string variable(const char* name);

// An environment is a list of "NAME=value".
Strings current_environment();
std::string_view find_variable(const Strings& environment, std::string_view name);
void set_variable(Strings& environment, std::string_view name, std::string_view value);
void unset_variable(Strings& environment, std::string_view name);
// What CaptureOptions::variables must be for a program to get just that environment. The variables of this process
// whose names start with `kept_prefix` stay too.
Strings changes_to_reach(const Strings& environment, std::string_view kept_prefix);
// Sets each "NAME=value".
void set_variables(Strings& environment, const Strings& variables);

}  // namespace berth::sys
