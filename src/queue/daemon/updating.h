// The call Update. Its reply is sent only once the change has been committed.
#pragma once

#include "base/result.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"
#include "queue/protocol.h"

namespace berth::queue {

Result<Done> update(State& state, const Caller& caller, const Update& call);

}  // namespace berth::queue
