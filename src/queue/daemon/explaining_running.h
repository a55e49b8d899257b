#pragma once

#include "model/explanation.h"
#include "queue/attempt_file.h"
#include "queue/daemon/job.h"

namespace berth::queue {

// Where the task runs and, if it should be over, which processes keep it from ending.
Explanation explain_running(const RunningTask& task, const Attempt& attempt);

}  // namespace berth::queue
