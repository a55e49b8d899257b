#include "base/hex.h"

#include <cstddef>
#include <optional>

#include <fmt/core.h>

#include "base/text.h"

namespace berth {

std::string to_hex(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

std::string from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return "";
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    const std::optional<unsigned char> byte = to_number<unsigned char>(digits.substr(at, 2), 16);
    if (!byte) return "";
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

}  // namespace berth
