#include "queue/daemon/job.h"

#include <algorithm>

#include "health/drains.h"

namespace berth::queue {

Preemptible preemptible_of(const JobRequest& request, bool is_attached, const UserPolicy& policy) {
  if (request.preemptible) return *request.preemptible ? Preemptible::kAlways : Preemptible::kNever;
  return is_attached || request.requeue == Requeue::kNever ? Preemptible::kNever : policy.preemptible;
}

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

Restart Job::past_of(std::uint32_t index) const {
  const auto found = std::ranges::find(restarts, index, &Restart::task);
  return found == restarts.end() ? Restart{.task = index} : *found;
}

lifecycle::TaskTraits Job::traits(std::uint32_t index) const {
  lifecycle::TaskTraits traits{.owner = user,
                               .is_attached = client.has_value(),
                               .has_cards = request.resources.gpus > 0,
                               .may_requeue = request.requeue != Requeue::kNever};
  if (request.requeue == Requeue::kAlsoAfterFaults)
    traits.reruns_after_faults = health::kMostReruns + past_of(index).preemptions;
  return traits;
}

}  // namespace berth::queue
