// Turning the scheduler's choices into tasks that are ready to be launched once they are committed.
#pragma once

#include <vector>

#include "queue/daemon/state.h"

namespace berth::queue {

struct Placed {
  Runner::Slot slot;
  Order order;
};

// Marks as running whatever can start now, and adds it to `placed`. It fails if something stands in the way of starting
// more, such as a full disk.
Result<> place_jobs(State& state, std::vector<Placed>& placed);

sched::Situation situation_of(const State& state);

}  // namespace berth::queue
