#pragma once

#include <string_view>

namespace berth {

std::string_view version();

}  // namespace berth
