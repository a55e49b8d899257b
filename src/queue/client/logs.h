#pragma once

#include "base/result.h"
#include "model/explanation.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/client/client.h"
#include "queue/client/tail.h"

namespace berth::queue {

// Copies the job's output to standard output. With `follow`, it waits for the job to start and goes on until it ends.
// Root opens the file as the job's owner, since the owner chose the path.
Result<> show_logs(Client& client, const JobId& job, bool follow);

// The last of what a job that has ended printed.
Result<OutputEnd> end_of_output(Client& client, const JobId& job, Stream stream);

}  // namespace berth::queue
