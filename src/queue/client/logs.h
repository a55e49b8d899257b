#pragma once

#include "base/result.h"
#include "model/explanation.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/client/client.h"
#include "queue/client/tail.h"

namespace berth::queue {

// Copies the job's output to standard output. Root opens the file as the job's owner, since the owner chose the path.
Result<> show_logs(Client& client, const JobId& job, const LogOptions& options);

// The file that a task which has started writes that stream to.
Result<Tail> output_file(Client& client, const JobId& job, Stream stream);

}  // namespace berth::queue
