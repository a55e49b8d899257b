#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "engines/sge/options.h"
#include "formats/sge/grant.h"
#include "formats/sge/xml.h"
#include "history/store.h"
#include "model/explanation.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/record.h"
#include "model/request.h"
#include "queue/client/tail.h"
#include "queue/home.h"

namespace berth::engines::sge {

// The cell's queue, cards and jobs, from Grid Engine's commands and berth's history together.

std::vector<Record> records_of_cell(const queue::Home& home, const history::Query& query);

// An empty `user` is everybody.
Result<std::vector<formats::sge::ListedJob>> list_jobs(const std::string& user);
Result<std::optional<formats::sge::JobDetails>> details_of(JobNumber job);
Result<std::vector<formats::sge::ListedHost>> list_hosts();

formats::sge::ScopedRequest request_of(const formats::sge::ListedJob& job, const GpuResource& resource);
Result<std::vector<QueueEntry>> list_queue(const queue::Home& home, const std::string& user);
Result<std::vector<GpuStatus>> list_gpus(const queue::Home& home);

// The latest attempt of each task that the id covers. `details` is null for a job that has left the queue.
Result<std::vector<Record>> tasks_in_cell(const queue::Home& home, const JobId& id,
                                          const formats::sge::JobDetails* details);
queue::Tail output_file(const Record& task, const formats::sge::JobDetails& details, Stream stream);

Result<Explanation> explain_request(const queue::Home& home, const Request& request, const std::string& script);
Result<Explanation> explain_waiting(const queue::Home& home, const Record& task);

}  // namespace berth::engines::sge
