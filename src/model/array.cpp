#include "model/array.h"

#include "base/text.h"

namespace berth {
namespace {

std::optional<IndexRange> parse_range(std::string_view text) {
  const auto [span, step_text] = cut(text, ':');
  const auto [first_text, last_text] = cut(span, '-');
  const auto first = to_number<std::uint32_t>(first_text);
  const auto last = first_text.size() < span.size() ? to_number<std::uint32_t>(last_text) : first;
  const auto step = span.size() < text.size() ? to_number<std::uint32_t>(step_text) : 1U;
  if (!first || !last || !step) return std::nullopt;
  return IndexRange{.first = *first, .last = *last, .step = *step};
}

}  // namespace

Result<Array> parse_array(std::string_view text) {
  const auto malformed = [text] {
    return bad_input("{} is not an array", quote(text))
        .help("write indices like 0-99, 1,3,5 or 0-99:2; add %4 to run four at a time");
  };
  const auto [list, throttle_text] = cut(text, '%');
  const auto throttle = list.size() < text.size() ? to_number<std::uint32_t>(throttle_text) : 0U;
  if (!throttle) return malformed();
  Array array{.throttle = *throttle};
  for (const std::string_view part : split(list, ',')) {
    const std::optional<IndexRange> range = parse_range(part);
    if (!range) return malformed();
    array.ranges.push_back(*range);
  }
  TRY(validate(array));
  if (array.ranges.size() > 1) array.ranges = compress(expand(array.ranges));  // Sorts, and drops repeats.
  return array;
}

Result<> validate(const Array& array) {
  if (array.ranges.empty()) return bad_input("the array is empty");
  for (const IndexRange& range : array.ranges) {
    if (range.first > range.last) return bad_input("the array range {}-{} runs backwards", range.first, range.last);
    if (range.step == 0) return bad_input("the step of an array range cannot be 0");
  }
  const std::uint64_t count = count_indices(array.ranges);
  if (count <= kMostArrayTasks) return {};
  return fail("the array has {} tasks, and the limit is {}", count, kMostArrayTasks)
      .help("give each task more of the work, or submit several arrays");
}

std::uint64_t count_indices(const std::vector<IndexRange>& ranges) {
  std::uint64_t count = 0;
  for (const IndexRange& range : ranges) count += std::uint64_t{(range.last - range.first) / range.step} + 1;
  return count;
}

Indices expand(const std::vector<IndexRange>& ranges) {
  Indices indices;
  for (const IndexRange& range : ranges) {
    for (std::uint64_t index = range.first; index <= range.last; index += range.step) {
      indices.insert(indices.end(), static_cast<std::uint32_t>(index));
    }
  }
  return indices;
}

std::vector<IndexRange> compress(const Indices& indices) {
  std::vector<IndexRange> ranges;
  for (auto at = indices.begin(); at != indices.end();) {
    IndexRange range{.first = *at, .last = *at};
    ++at;
    if (at != indices.end()) {
      // A step other than 1 is worth writing only for three indices or more.
      const std::uint32_t gap = *at - range.first;
      if (const auto third = std::next(at); third != indices.end() && *third - *at == gap) range.step = gap;
    }
    for (; at != indices.end() && *at - range.last == range.step; ++at) range.last = *at;
    ranges.push_back(range);
  }
  return ranges;
}

std::string to_string(const std::vector<IndexRange>& ranges) {
  Strings parts;
  for (const IndexRange& range : ranges) {
    parts.push_back(std::to_string(range.first));
    if (range.last > range.first) parts.back() += fmt::format("-{}", range.last);
    if (range.step > 1) parts.back() += fmt::format(":{}", range.step);
  }
  return join(parts, ",");
}

std::string to_string(const Array& array) {
  return to_string(array.ranges) + (array.throttle > 0 ? fmt::format("%{}", array.throttle) : "");
}

}  // namespace berth
