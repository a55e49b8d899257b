#pragma once

#include <string_view>

namespace berth::views {

// The text of a file of this folder that src/CMakeLists.txt builds into the program.
std::string_view embedded(std::string_view name);

}  // namespace berth::views
