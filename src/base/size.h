#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace berth {

using Bytes = std::uint64_t;

constexpr Bytes kKiB = 1024;
constexpr Bytes kMiB = 1024 * kKiB;
constexpr Bytes kGiB = 1024 * kMiB;

// As Slurm reads a size: a bare number is MiB, and K, M, G and T are powers of 1024, with or without B or iB.
Result<Bytes> parse_size(std::string_view text);
// "512M", "40G", "22.5G".
std::string format_size(Bytes size);

}  // namespace berth
