#include "queue/daemon/job.h"

#include <algorithm>

#include "health/drains.h"

namespace berth::queue {

JobId Job::task_id(std::uint32_t index) const {
  if (!request.array) return {.number = number};
  return {.number = number, .task = index};
}

std::uint32_t Job::lowest_index() const {
  if (!request.array) return 0;
  return request.array->ranges.front().first;
}

JobNumber Job::number_of(std::uint32_t index) const {
  if (!numbers_tasks) return 0;
  return number + 1 + index - lowest_index();
}

JobNumber Job::last_number() const {
  if (!request.array || !numbers_tasks) return number;
  return number_of(std::ranges::max(request.array->ranges, {}, &IndexRange::last).last);
}

std::uint32_t Job::restarts_of(std::uint32_t index) const {
  const auto found = std::ranges::find(restarts, index, &Restart::task);
  if (found == restarts.end()) return 0;
  return found->count;
}

lifecycle::TaskTraits Job::traits() const {
  lifecycle::TaskTraits traits{
      .owner = user, .is_attached = client.has_value(), .has_cards = request.resources.gpus > 0};
  if (request.requeue == Requeue::kAlsoAfterFaults) traits.reruns_after_faults = health::kMostReruns;
  return traits;
}

}  // namespace berth::queue
