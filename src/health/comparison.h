#pragma once

#include <cstdint>
#include <vector>

#include "health/statistics.h"
#include "health/trials.h"

namespace berth::health {

// Positions in Trials::jobs, in order.
using JobSet = std::vector<std::uint32_t>;

JobSet together(const JobSet& jobs, const JobSet& others);
JobSet without(const JobSet& jobs, const JobSet& others);

// Sets jobs against the same work elsewhere, among those that nothing has explained yet.
class Comparison {
 public:
  Comparison(const Trials& trials, bool with_retries);

  void set_aside(const JobSet& jobs);
  [[nodiscard]] Count of_group(std::uint32_t group) const { return groups_[group]; }

  [[nodiscard]] std::vector<Part> parts_of(const JobSet& jobs) const;
  [[nodiscard]] double score(const JobSet& jobs) const { return excess_score(parts_of(jobs)); }
  // Against only the rest of `whole`.
  [[nodiscard]] double score_within(const JobSet& jobs, const JobSet& whole) const;
  // Those that are not among `ignored`, as if these had never run.
  [[nodiscard]] double score_without(const JobSet& jobs, const JobSet& ignored) const;

 private:
  [[nodiscard]] std::vector<Part> tally(const JobSet& jobs) const;

  const Trials& trials_;
  std::vector<bool> counts_;
  std::vector<Count> groups_;
  mutable std::vector<Count> scratch_;
};

}  // namespace berth::health
