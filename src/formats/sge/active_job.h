#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "formats/sge/grant.h"
#include "model/job.h"
#include "model/record.h"

namespace berth::formats::sge {

// What execd writes for a shepherd, in active_jobs/JOB.TASK, or for a task of a parallel job in a folder below that.
// The job's owner can add lines to `config` and `environment`, so a key that counts must not be there twice.

struct ActiveJob {
  Record record;              // Without cards, start and end.
  std::string job_folder;     // The one that a job's tasks on this host share.
  std::string parallel_task;  // Empty for the job's own script.
  JobNumber number = 0;
  std::uint32_t task = 1;
  bool is_array = false;
  std::uint32_t slots = 1;              // On this host.
  bool moves_to_systemd_scope = false;  // The shepherd is to move it out of whatever cgroup it starts in.
  Strings environment;
};

Result<ActiveJob> read_active_job(const std::string& folder, std::string_view config, std::string_view environment);

// The same `config`, but for telling the shepherd to leave the job in the cgroup that it starts in.
std::string without_systemd_scope(std::string_view config);

// From the shepherd's `usage` file. Nothing if the job's command did not end.
std::optional<Outcome> outcome_in_usage(std::string_view usage);

}  // namespace berth::formats::sge
