// Bytes as hexadecimal digits, for a place that takes only text.
#pragma once

#include <string>
#include <string_view>

namespace berth {

std::string to_hex(std::string_view bytes);
// The result is empty if the text is anything but pairs of digits.
std::string from_hex(std::string_view digits);

}  // namespace berth
