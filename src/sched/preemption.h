// Which running tasks must stop, so that a waiting job fits.
#pragma once

#include <cstddef>
#include <vector>

#include "model/request.h"
#include "sched/scheduler.h"

namespace berth::sched {

// Returns positions in Situation::running. Only preemptible tasks are chosen, those that started last go first, and no
// task is chosen that the request could do without. The result is empty if stopping all of them would not be enough.
std::vector<std::size_t> tasks_to_preempt(const Resources& request, const Situation& situation);

}  // namespace berth::sched
