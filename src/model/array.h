#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/result.h"

namespace berth {

constexpr std::uint32_t kMostArrayTasks = 100'000;

struct IndexRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::uint32_t step = 1;
  BERTH_FIELDS(first, last, step)
};

struct Array {
  std::vector<IndexRange> ranges;
  std::uint32_t throttle = 0;  // The most tasks that may run at once. 0 for no limit.
  BERTH_FIELDS(ranges, throttle)
};

using Indices = std::set<std::uint32_t>;

// As Slurm reads it: "0-99", "1,3,5-11:2", "0-99%4".
Result<Array> parse_array(std::string_view text);
// Whether the ranges are well formed and within kMostArrayTasks.
Result<> validate(const Array& array);

std::uint64_t count_indices(const std::vector<IndexRange>& ranges);
Indices expand(const std::vector<IndexRange>& ranges);
std::vector<IndexRange> compress(const Indices& indices);
// "1,3,5-11:2"
std::string to_string(const std::vector<IndexRange>& ranges);
// "1-100%4", as --array takes it.
std::string to_string(const Array& array);

}  // namespace berth
