#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/array.h"
#include "model/job.h"

namespace berth::formats::sge {

// What qstat and qhost print with -xml.

using Values = std::map<std::string, std::string, std::less<>>;

// From `qstat -xml -r`: a running task, or a job's tasks that wait alike.
struct ListedJob {
  QueueEntry entry;  // Without its GPUs.
  std::string host;
  std::uint32_t slots = 1;
  std::string parallel_environment;
  Strings queues;
  Values requests;
  // Those of `-scope master` and `-scope slave`.
  Values master_requests;
  Values slave_requests;
};
Result<std::vector<ListedJob>> read_job_list(std::string_view xml);

// From `qstat -xml -j JOB`.
struct JobDetails {
  std::string user;
  std::string name;
  Time submitted;
  std::string folder;  // Empty for the owner's home.
  std::string output;  // As given to -o.
  std::vector<IndexRange> tasks;
  Strings errors;
  Strings scheduler_says;
  std::string error_output;  // As given to -e.
  bool merges_errors = false;
  std::uint32_t throttle = 0;  // As given to -tc.
  BERTH_FIELDS(user, name, submitted, folder, output, tasks, error_output, merges_errors)
};
// Nothing if there is no such job.
Result<std::optional<JobDetails>> read_job_details(std::string_view xml);

// From `qhost -xml -q -F`.
struct ListedHost {
  std::string name;  // Without its domain.
  Values resources;
  std::string trouble;  // Why none of its queues takes jobs.
};
Result<std::vector<ListedHost>> read_host_list(std::string_view xml);

}  // namespace berth::formats::sge
