#pragma once

#include <string>
#include <string_view>

#include "base/byte_source.h"

namespace berth {

constexpr std::string_view kGzipMagic = "\x1f\x8b";

// Unpacks a gzip file in small pieces. `start` is what has already been read from `rest`, and `name` is for messages.
//
// As with zcat, several gzip files may follow one another, and zeros may follow the last. Whatever comes before a
// damaged place is delivered before the error. So that a small file cannot keep its reader busy or fill its memory, a
// file may unpack to 64 MiB plus 250 times its own size.
ByteSource gunzip(std::string name, std::string start, ByteSource rest);

}  // namespace berth
