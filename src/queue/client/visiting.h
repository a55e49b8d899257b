// The command's side of entering a running job. See queue/visit.h.
#pragma once

#include "base/result.h"
#include "queue/client/client.h"
#include "queue/visit.h"

namespace berth::queue {

// Runs the visit's program in its task, with this command's streams, and returns the code to exit with.
Result<int> visit_job(Client& client, Visit visit);

}  // namespace berth::queue
