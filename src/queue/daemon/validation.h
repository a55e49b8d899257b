// The limits of what the daemon takes in. It checks each call against them before anything else looks at it, and each
// job again when it is loaded, since an earlier release may have stored more.
#pragma once

#include <optional>

#include "base/result.h"
#include "base/time.h"
#include "model/job.h"
#include "queue/daemon/job.h"
#include "queue/order.h"
#include "queue/protocol.h"

namespace berth::queue {

Result<> validate_call(const Call& call);
Result<> validate_job(const Job& job);
// For one that is to replace another.
Result<> validate_time_limit(std::optional<Seconds> limit);
// This includes the lengths of the job's file names, once their patterns are filled in.
Result<> validate_payload(const Job& job, const Payload& payload);

// The outcome of a waiting task for which queue.db has a value that is out of bounds.
Outcome set_aside_for(const Error& fault);

}  // namespace berth::queue
