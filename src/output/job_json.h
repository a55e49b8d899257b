// What `show --json` prints.
#pragma once

#include <string>

#include "model/job_description.h"

namespace berth::output {

// One line, without its newline. What the caller may not see, or is no longer kept, is null.
std::string job_to_json(const JobDescription& job);

}  // namespace berth::output
