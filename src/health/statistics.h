#pragma once

#include <cstdint>
#include <span>

#include "model/suspect.h"

namespace berth::health {

struct Count {
  std::uint32_t jobs = 0;
  std::uint32_t failures = 0;
};

// A card's part in one group of the same work.
struct Part {
  std::uint32_t group = 0;
  Count own;
  Count all;  // With its own.

  [[nodiscard]] bool has_others() const { return all.jobs > own.jobs; }
};

// How far the card's failures lie above what they would be if each group's failures fell on its jobs at random, in
// standard deviations of a normal curve with the same tail. It is 0 or less where they do not.
//
// This is the Mantel-Haenszel test, with two changes. A failure of work that seldom fails weighs more, and the tail is
// a saddlepoint approximation, since a normal one is far too small for rare failures.
double excess_score(std::span<const Part> parts);

// The chance of at least that score.
double chance_of(double score);

// The logarithm of how much likelier these outcomes are if the card fails that part of its jobs, than if it is healthy.
double support_for(double extra, std::span<const Part> parts);

// `seen` against that many `expected` failures, with Wilson's interval.
Suspicion::Extra extra_failures(Count seen, double expected);

}  // namespace berth::health
