// The cluster's queue and cards, from Slurm's commands and berth's history together.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/explanation.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/record.h"
#include "model/request.h"
#include "queue/home.h"
#include "sys/users.h"

namespace berth::engines::slurm {

Result<std::vector<QueueEntry>> list_queue(const queue::Home& home, const std::string& user);
Result<std::vector<GpuStatus>> list_gpus(const queue::Home& home);

Result<std::string> output_file_of(const Record& job, Stream stream);
// The job's owner chose that path, so root opens it with the owner's rights only.
sys::Credentials credentials_of(const Record& job);
// The latest attempt of each task. Fails if Slurm no longer knows the job.
Result<std::vector<Record>> tasks_of(const JobId& id);

// `script` may be empty.
Result<Explanation> explain_request(const Request& request, const std::string& script);
Result<Explanation> explain_pending(const Record& job);
void name_holding_steps(const Record& job, Explanation& answer);

}  // namespace berth::engines::slurm
