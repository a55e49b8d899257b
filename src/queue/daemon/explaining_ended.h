// What `why` says of a task that did not complete.
#pragma once

#include "model/explanation.h"
#include "model/record.h"
#include "queue/daemon/state.h"

namespace berth::queue {

Explanation explain_failure(const State& state, const Record& record);

}  // namespace berth::queue
