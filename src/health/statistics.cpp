#include "health/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace berth::health {
namespace {

// The number of a group's failures that fall on the card is hypergeometric.
struct Draw {
  double weight = 0;
  double least = 0;
  std::vector<double> log_chances;  // From `least` upwards, up to a constant.
};

// Best for a card that fails a fifth of the jobs that would have completed.
double weight_of(const Part& part) {
  return std::log1p(0.2 * (part.all.jobs - part.all.failures + 0.5) / (part.all.failures + 0.5));
}

bool can_vary(const Part& part) {
  return part.own.jobs > 0 && part.has_others() && part.all.failures > 0 && part.all.failures < part.all.jobs;
}

Draw draw_of(const Part& part) {
  const double own = part.own.jobs;
  const double failures = part.all.failures;
  const double rest = static_cast<double>(part.all.jobs) - failures - own;
  Draw draw{.weight = weight_of(part), .least = std::max(0.0, -rest), .log_chances = {0}};
  for (auto count = static_cast<std::uint32_t>(draw.least); count < std::min(part.own.jobs, part.all.failures);
       ++count) {
    const double k = count;
    draw.log_chances.push_back(draw.log_chances.back() +
                               std::log((failures - k) * (own - k) / ((k + 1) * (rest + k + 1))));
  }
  return draw;
}

// The cumulant generating function of the weighted sum, up to a constant, and its first two derivatives.
struct Cumulants {
  double value = 0;
  double mean = 0;
  double variance = 0;
};

Cumulants cumulants_at(double tilt, const std::vector<Draw>& draws) {
  Cumulants total;
  for (const Draw& draw : draws) {
    const auto value = [&](std::size_t i) { return draw.weight * (draw.least + static_cast<double>(i)); };
    const auto exponent = [&](std::size_t i) { return draw.log_chances[i] + (tilt * value(i)); };
    std::size_t mode = 0;
    while (mode + 1 < draw.log_chances.size() && exponent(mode + 1) > exponent(mode)) ++mode;
    double mass = 0;
    double first = 0;
    double second = 0;
    for (std::size_t i = 0; i < draw.log_chances.size(); ++i) {
      if (exponent(i) < exponent(mode) - 30) continue;
      const double chance = std::exp(exponent(i) - exponent(mode));
      const double offset = value(i) - value(mode);
      mass += chance;
      first += chance * offset;
      second += chance * offset * offset;
    }
    total.value += exponent(mode) + std::log(mass);
    total.mean += value(mode) + (first / mass);
    total.variance += (second / mass) - (first * first / (mass * mass));
  }
  return total;
}

// Barndorff-Nielsen's r*, with Daniels' correction for a sum that moves in steps.
double saddlepoint_score(double seen, double step, const std::vector<Draw>& draws) {
  double low = 0;
  double high = 1;
  while (cumulants_at(high, draws).mean < seen && high < 1e6) low = std::exchange(high, high * 4);
  for (int halving = 0; halving < 20; ++halving)
    (cumulants_at((low + high) / 2, draws).mean < seen ? low : high) = (low + high) / 2;
  const Cumulants at = cumulants_at(high, draws);
  const double root = std::sqrt(std::max(1e-9, 2 * ((high * seen) - at.value + cumulants_at(0, draws).value)));
  return std::min(
      root + 1,
      root + (std::log(2 / step * std::sinh(high * step / 2) * std::sqrt(std::max(at.variance, 1e-9)) / root) / root));
}

}  // namespace

double excess_score(std::span<const Part> parts) {
  double seen = 0;
  double mean = 0;
  double variance = 0;
  double step = HUGE_VAL;
  for (const Part& part : parts) {
    if (!can_vary(part)) continue;
    const double weight = weight_of(part);
    const double all = part.all.jobs;
    const double rate = part.all.failures / all;
    seen += weight * part.own.failures;
    mean += weight * part.own.jobs * rate;
    variance += weight * weight * part.own.jobs * rate * (1 - rate) * (all - part.own.jobs) / (all - 1);
    if (part.own.failures > 0) step = std::min(step, weight);
  }
  if (seen == 0) return 0;
  seen -= step / 2;  // Failures are whole numbers.
  const double plain = (seen - mean) / std::sqrt(variance);
  if (plain < 1) return plain;
  std::vector<Draw> draws;
  for (const Part& part : parts) {
    if (can_vary(part)) draws.push_back(draw_of(part));
  }
  return saddlepoint_score(seen, step, draws);
}

double chance_of(double score) { return std::erfc(score / std::numbers::sqrt2) / 2; }

double support_for(double extra, std::span<const Part> parts) {
  double support = 0;
  for (const Part& part : parts) {
    if (!part.has_others()) continue;
    const double usual = (part.all.failures - part.own.failures + 0.5) / (part.all.jobs - part.own.jobs + 1);
    support += (part.own.failures * std::log1p(extra * (1 - usual) / usual)) +
               ((part.own.jobs - part.own.failures) * std::log1p(-extra));
  }
  return support;
}

Suspicion::Extra extra_failures(Count seen, double expected) {
  constexpr double kZ = 1.96;
  const double jobs = seen.jobs;
  const double rate = seen.failures / jobs;
  const double usual = std::min(expected / jobs, 0.999);
  const double centre = (rate + (kZ * kZ / (2 * jobs))) / (1 + (kZ * kZ / jobs));
  const double spread =
      kZ * std::sqrt((rate * (1 - rate) / jobs) + (kZ * kZ / (4 * jobs * jobs))) / (1 + (kZ * kZ / jobs));
  const auto beyond = [&](double each) { return std::clamp((each - usual) / (1 - usual), 0.0, 1.0); };
  return {.likeliest = beyond(rate), .least = beyond(centre - spread), .most = beyond(centre + spread)};
}

}  // namespace berth::health
