// Gathers all that is known of a job, for `show` and `top`.
#pragma once

#include <optional>

#include "base/result.h"
#include "cli/named_job.h"
#include "engines/engine.h"
#include "model/job_description.h"

namespace berth::cli {

struct DescribedJob {
  JobDescription description;
  std::optional<Error> gap;  // Why it lacks the command and the request, if it does.
};

DescribedJob describe_job(engines::Engine& engine, const NamedJob& job);

}  // namespace berth::cli
