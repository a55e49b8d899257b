// The JSON library. It is slow to compile, so only the files that read or write JSON include this.
#pragma once

#include <cstddef>
#include <string_view>

#include <nlohmann/json.hpp>

namespace berth::formats {

using Json = nlohmann::ordered_json;

// To be asked before parsing: an object that grows copies its members, and that recurses as deep as they are nested.
inline bool is_nested_too_deeply(std::string_view text) {
  constexpr int kDeepest = 100;
  int depth = 0;
  bool in_text = false;
  for (std::size_t at = 0; at < text.size() && depth <= kDeepest; ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') in_text = !in_text;
    if (!in_text && (c == '[' || c == '{')) ++depth;
    if (!in_text && (c == ']' || c == '}') && depth > 0) --depth;
  }
  return depth > kDeepest;
}

}  // namespace berth::formats
