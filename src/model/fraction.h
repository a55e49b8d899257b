// A part of a card.
#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>

#include "base/codec.h"

namespace berth {

// It is a whole number of millionths, so that it is the same after it has been stored, sent or printed.
struct Fraction {
  static constexpr std::uint32_t kWhole = 1'000'000;

  std::uint32_t millionths = 0;
  BERTH_FIELDS(millionths)

  // The nearest to `value`, which must be above 0 and at most 1. It is never 0, which stands for "not stated".
  static Fraction of(double value) { return {std::max(1U, static_cast<std::uint32_t>(std::lround(value * kWhole)))}; }
  [[nodiscard]] double value() const { return static_cast<double>(millionths) / kWhole; }
  auto operator<=>(const Fraction&) const = default;
};

}  // namespace berth
