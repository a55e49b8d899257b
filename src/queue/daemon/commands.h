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

// Returns what the request comes to for this user on this machine, or says why it can never run.
Result<JobRequest> admit(State& state, const Caller& caller, const Request& asked);

// The job's number: a new one, or the one that an earlier copy of this call was given.
Result<JobNumber> submit(State& state, const Caller& caller, Submit call);
Result<> set_drained(State& state, const Caller& caller, const SetDrained& call);

}  // namespace berth::queue
