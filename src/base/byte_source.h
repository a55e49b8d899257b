#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/size.h"

namespace berth {

// Appends the next bytes of a file or stream to `out`, and returns how many there were, which is 0 only at the end.
using ByteSource = std::function<Result<std::size_t>(std::string& out)>;

// The bytes must outlive the source.
inline ByteSource read_from_memory(std::string_view bytes) {
  return [bytes](std::string& out) mutable -> Result<std::size_t> {
    const std::string_view piece = bytes.substr(0, 64 * kKiB);
    bytes.remove_prefix(piece.size());
    out += piece;
    return piece.size();
  };
}

}  // namespace berth
