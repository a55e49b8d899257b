#pragma once

#include "queue/client/client.h"

namespace berth::queue {

// Copies the job's output to standard output. With `follow`, it waits for the job to start and goes on until it ends.
// Root opens the file as the job's owner, since the owner chose the path.
Result<> show_logs(Client& client, const JobId& job, bool follow);

}  // namespace berth::queue
