// What people see of one job.
#pragma once

#include <string>

#include "base/time.h"
#include "model/job_description.h"

namespace berth::views {

std::string job_text(const JobDescription& job, Time now, bool coloured);

}  // namespace berth::views
