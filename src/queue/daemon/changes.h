// The calls that can name or change any number of tasks. Each goes on in slices: see sliced_calls.h.
#pragma once

#include "queue/daemon/server.h"
#include "queue/daemon/sliced_calls.h"
#include "queue/daemon/state.h"
#include "queue/protocol.h"

namespace berth::queue {

SlicedCall begin_call(State& state, const Caller& caller, Change call);
SlicedCall begin_call(State& state, const Caller& caller, const Forget& call);
SlicedCall begin_call(State& state, const Caller& caller, CheckJobs call);

}  // namespace berth::queue
