#include "formats/file_pattern.h"

#include <algorithm>

namespace berth::formats {
namespace {

std::optional<std::string> value_of(char letter, std::size_t width, const PatternValues& values) {
  const auto padded = [width](const std::string& number) { return fmt::format("{:0>{}}", number, width); };
  const std::string id = values.own_number > 0 ? std::to_string(values.own_number) : to_string(values.job);
  switch (letter) {
    case 'j': return padded(id);
    case 'J': return padded(id) + (values.step ? fmt::format(".{}", *values.step) : "");
    case 's': return values.step ? padded(std::to_string(*values.step)) : "batch";
    case 'A': return padded(std::to_string(values.job.number));
    case 'a': return padded(std::to_string(values.job.task.value_or(0)));
    case 't': return padded(std::to_string(values.rank));
    case 'n': return padded("0");
    case 'x': return std::string(values.name);
    case 'u': return std::string(values.user);
    case 'N': return std::string(values.host);
    case '%': return "%";
    default: return std::nullopt;
  }
}

}  // namespace

std::string expand_file_pattern(std::string_view pattern, const PatternValues& values) {
  constexpr std::size_t kWidest = 10;
  std::string path;
  for (std::size_t percent = pattern.find('%'); percent != std::string_view::npos; percent = pattern.find('%')) {
    const std::size_t letter = pattern.find_first_not_of("0123456789", percent + 1);
    if (letter == std::string_view::npos) break;
    const std::size_t width = to_number<std::size_t>(pattern.substr(percent + 1, letter - percent - 1)).value_or(1);
    const std::optional<std::string> value =
        value_of(pattern[letter], std::clamp<std::size_t>(width, 1, kWidest), values);
    path += pattern.substr(0, value ? percent : letter + 1);
    path += value.value_or("");
    pattern.remove_prefix(letter + 1);
  }
  return path += pattern;
}

}  // namespace berth::formats
