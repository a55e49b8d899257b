// `berth run` and `berth shell`: a job that uses this command's input and output.
#pragma once

#include <functional>

#include "base/result.h"
#include "model/job.h"
#include "queue/client/client.h"
#include "queue/client/relay.h"
#include "queue/protocol.h"

namespace berth::queue {

// What the user is told along the way.
struct Narrator {
  std::function<void(const Accepted&)> accepted;
  std::function<void(JobNumber, const Started&, bool has_waited)> started;
  std::function<void(JobNumber, const Outcome&)> ended;
};
Narrator berths_narrator(bool terminal);

// Queues the job, stays with it to its end, and returns the code to exit with. With `terminal`, the job gets a
// pseudo-terminal of its own, relayed to this one.
Result<int> run_attached(Client& client, Submit submission, bool terminal, const Narrator& narrator);

}  // namespace berth::queue
