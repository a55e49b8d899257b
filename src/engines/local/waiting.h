// `berth wait` on the local queue.
#pragma once

#include <vector>

#include "base/result.h"
#include "engines/vigil.h"
#include "model/job.h"
#include "model/record.h"
#include "queue/client/client.h"

namespace berth::engines::local {

// With no jobs, it waits for all of the caller's.
Result<Tally> wait_for_jobs(queue::Client& client, const std::vector<JobId>& jobs, const Vigil& vigil);

}  // namespace berth::engines::local
