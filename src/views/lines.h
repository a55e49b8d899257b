#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

#include "base/text.h"

namespace berth::views {

// Adds "label      value" to a listing of one thing's details, unless the value is empty.
inline void add_line(std::string& text, std::string_view label, std::string_view value) {
  if (!value.empty()) text += fmt::format("{:10} {}\n", label, printable(value));
}

}  // namespace berth::views
