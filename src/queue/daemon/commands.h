// The calls that change the queue. Their replies are sent only once the change has been committed.
#pragma once

#include "queue/daemon/server.h"
#include "queue/daemon/state.h"

namespace berth::queue {

// The job's number: a new one, or the one that an earlier copy of this call was given.
Result<JobNumber> submit(State& state, const Caller& caller, Submit call);
Changed change(State& state, const Caller& caller, const Change& call);
Result<> forget(State& state, const Caller& caller, const Forget& call);

}  // namespace berth::queue
