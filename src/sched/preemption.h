// Which preemptible tasks must stop, so that a waiting job fits.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/time.h"
#include "sched/situation.h"

namespace berth::sched {

// Preemptible tasks take turns by how long they have run in all. A task is in round 0 for its first hour, in round 1
// until it has run for 8 hours, in round 2 until 64 hours, and then in round 3. It gives way only to an earlier round,
// so a task that is merely a little behind another never stops it.
std::uint8_t round_after(Seconds has_run);
std::uint8_t round_of(const Running& task, Time now);
// A task that has started runs for at least this long before it gives way to another preemptible one.
constexpr Seconds kShortestTurn = std::chrono::hours(1);
// The next time after `now` at which other preemptible jobs gain on the task, if there is one.
std::optional<Time> next_weakening(const Running& task, Time now);

// The tasks, as positions in `costs`, with which `is_enough` holds: the fewest, and of those sets the cheapest. It must
// hold with all of them. If there are too many sets to try, the result is the best that was found.
using TaskSet = std::vector<std::size_t>;
TaskSet fewest_and_cheapest(const std::vector<double>& costs, const std::function<bool(const TaskSet&)>& is_enough);

}  // namespace berth::sched
