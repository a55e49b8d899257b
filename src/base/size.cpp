#include "base/size.h"

#include <cmath>

#include "base/text.h"

namespace berth {

Result<Bytes> parse_size(std::string_view text) {
  constexpr std::string_view kUnits = "kmgt";
  constexpr double kLargest = 0x1p56;
  std::string_view rest = trim(text);
  const std::optional<double> number = take_decimal(rest);
  const std::string unit = rest.empty() ? "m" : lower(trim(rest));
  const std::size_t power = kUnits.find(unit.front());
  const std::string_view tail = std::string_view(unit).substr(1);
  if (!number || power == std::string_view::npos || (!tail.empty() && tail != "b" && tail != "ib")) {
    return bad_input("{} is not a size", quote(text)).help("write megabytes (4096) or add a unit (512M, 40G)");
  }
  const double size = std::ceil(std::ldexp(*number, 10 * static_cast<int>(power + 1)));
  if (size > kLargest) return bad_input("the size {} is too large", quote(text));
  return static_cast<Bytes>(size);
}

std::string format_size(Bytes size) {
  if (size < kKiB) return count_of(size, "byte");
  auto value = static_cast<double>(size);
  char unit = 'K';
  for (const char larger : {'K', 'M', 'G', 'T'}) {
    if (value < 1024) break;
    value /= 1024;
    unit = larger;
  }
  const double rounded = std::round(value * 10) / 10;
  return fmt::format("{:.{}f}{}", rounded, rounded == std::floor(rounded) ? 0 : 1, unit);
}

}  // namespace berth
