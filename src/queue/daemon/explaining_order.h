// The parts of `why` that tell how the order, lending and reservations bear on a waiting job.
#pragma once

#include <string>

#include "base/text.h"
#include "model/request.h"
#include "queue/daemon/state.h"
#include "sched/lines.h"
#include "sched/situation.h"

namespace berth::queue {

// The job that has the reservation, if that is another that wants the same kind of thing, and this one would delay it.
std::string job_ahead(const State& state, const sched::Waiting& own);
// Each of the administrator's reservations that keeps the job from starting.
Strings reservations_in_the_way(const State& state, const sched::Waiting& own, const sched::Situation& situation);
// The preempted tasks that the job waits for, or an empty text.
std::string tasks_giving_way(const State& state, const sched::Waiting& own, const sched::Situation& situation);
// Whose turn it is, and for how long other jobs may pass this one.
Strings notes_on_order(State& state, const sched::Waiting& own, const sched::Situation& situation);

// "2 GPUs, 8 CPUs, 64G".
std::string describe_resources(const Resources& resources);

}  // namespace berth::queue
