// `berth run` and `berth shell`: a job that uses this command's input and output.
#pragma once

#include "queue/client/client.h"

namespace berth::queue {

// What `run` and `shell` exit with when there is no exit code of the command's to give.
constexpr int kNotRunExitCode = 125;

// Queues the job, stays with it to its end, and returns the code to exit with. With `terminal`, the job gets a
// pseudo-terminal of its own, relayed to this one.
Result<int> run_attached(Client& client, Submit submission, bool terminal);

}  // namespace berth::queue
