// The command's side of changing a job.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/client/client.h"

namespace berth::queue {

struct JobChange {
  std::function<Result<>(Submission&)> apply;
  bool changes_time = false;  // These two are described in Update.
  std::optional<Seconds> added_time;
};

// Recalls the job, changes it, and sends it back. It starts again if somebody else changes the job meanwhile. Returns
// what the user should be told, if anything.
Result<std::string> update_job(Client& client, const JobId& job, const JobChange& change);

}  // namespace berth::queue
