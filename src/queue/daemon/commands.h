// The calls that change the queue. Their replies are sent only once the change has been committed.
#pragma once

#include "base/result.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/daemon/job.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"
#include "queue/protocol.h"

namespace berth::queue {

// The job's number: a new one, or the one that an earlier copy of this call was given.
Result<JobNumber> submit(State& state, const Caller& caller, Submit call);
Result<> set_drained(State& state, const Caller& caller, const SetDrained& call);

// It changes nothing that is stored, and so is answered at once.
Result<Entering> enter(State& state, const Caller& caller, const Enter& call);

}  // namespace berth::queue
