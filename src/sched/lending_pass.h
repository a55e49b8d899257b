// The part of a pass that starts preemptible jobs, on whatever the ordinary ones leave idle.
//
// They go by their owners' priority, then by their rounds (sched/preemption.h), and then by fair share. One that does
// not fit stops tasks that come later by the first two. So that none starves, the head of a line that has not moved for
// the scheduler's last patience goes before all others, and nothing else is lent the cards that it waits for.
#pragma once

#include "sched/plan.h"
#include "sched/scheduler.h"

namespace berth::sched {

void lend_idle_cards(const Scheduler& scheduler, Plan& plan);

}  // namespace berth::sched
