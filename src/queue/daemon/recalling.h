// What a job was submitted as, while it is live and for as long as the archive keeps it.
#pragma once

#include "base/result.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/daemon/job.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"
#include "queue/order.h"
#include "queue/protocol.h"

namespace berth::queue {

struct KnownJob {
  Job job;
  Payload payload;
};

// It fails with ENOENT for a job that is no longer kept.
Result<Job> live_or_kept_job(State& state, JobNumber number);
Result<KnownJob> with_payload(State& state, Job job);

// The request that would make such a job. It is not held, and has only the dependencies that are still unmet.
Request request_of(const KnownJob& known);

Result<Recalled> report(State& state, const Caller& caller, const Recall& call);

}  // namespace berth::queue
