#include "health/comparison.h"

#include <algorithm>
#include <iterator>

namespace berth::health {
namespace {

// Both are in the order of their groups.
Count count_in(const std::vector<Part>& parts, std::uint32_t group) {
  const auto found = std::ranges::lower_bound(parts, group, {}, &Part::group);
  return found != parts.end() && found->group == group ? found->own : Count();
}

}  // namespace

JobSet together(const JobSet& jobs, const JobSet& others) {
  JobSet all;
  std::ranges::set_union(jobs, others, std::back_inserter(all));
  return all;
}

JobSet without(const JobSet& jobs, const JobSet& others) {
  JobSet rest;
  std::ranges::set_difference(jobs, others, std::back_inserter(rest));
  return rest;
}

Comparison::Comparison(const Trials& trials, bool with_retries)
    : trials_(trials), groups_(trials.user_of_group.size()), scratch_(groups_.size()) {
  for (const Trial& job : trials.jobs) {
    counts_.push_back(with_retries || !job.is_retry);
    if (!counts_.back()) continue;
    ++groups_[job.group].jobs;
    if (job.failed) ++groups_[job.group].failures;
  }
}

void Comparison::set_aside(const JobSet& jobs) {
  for (const std::uint32_t position : jobs) {
    if (!counts_[position]) continue;
    counts_[position] = false;
    const Trial& job = trials_.jobs[position];
    --groups_[job.group].jobs;
    if (job.failed) --groups_[job.group].failures;
  }
}

std::vector<Part> Comparison::parts_of(const JobSet& jobs) const {
  std::vector<Part> parts;
  // A card's jobs lie far apart in a long history.
  constexpr std::size_t kAhead = 16;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (i + kAhead < jobs.size()) __builtin_prefetch(&trials_.jobs[jobs[i + kAhead]]);
    const Trial& job = trials_.jobs[jobs[i]];
    if (!counts_[jobs[i]]) continue;
    if (scratch_[job.group].jobs++ == 0) parts.push_back({.group = job.group, .all = groups_[job.group]});
    if (job.failed) ++scratch_[job.group].failures;
  }
  for (Part& part : parts) part.own = std::exchange(scratch_[part.group], {});
  return parts;
}

std::vector<Part> Comparison::tally(const JobSet& jobs) const {
  std::vector<Part> parts = parts_of(jobs);
  std::ranges::sort(parts, {}, &Part::group);
  return parts;
}

double Comparison::score_within(const JobSet& jobs, const JobSet& whole) const {
  const std::vector<Part> all = tally(whole);
  std::vector<Part> parts = parts_of(jobs);
  for (Part& part : parts) part.all = count_in(all, part.group);
  return excess_score(parts);
}

double Comparison::score_without(const JobSet& jobs, const JobSet& ignored) const {
  const std::vector<Part> gone = tally(ignored);
  std::vector<Part> parts = parts_of(without(jobs, ignored));
  for (Part& part : parts) {
    const Count less = count_in(gone, part.group);
    part.all = {.jobs = part.all.jobs - less.jobs, .failures = part.all.failures - less.failures};
  }
  return excess_score(parts);
}

}  // namespace berth::health
