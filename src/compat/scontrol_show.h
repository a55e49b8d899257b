#pragma once

#include <string>

#include "base/text.h"
#include "base/time.h"
#include "compat/jobs.h"
#include "compat/node.h"

namespace berth::compat {

// What `scontrol show` prints, as lines without their indentation.

Strings job_lines(const ListedJob& job, bool with_details);
Strings node_lines(const Node& node, bool with_details);
Strings partition_lines(const Node& node);
std::string configuration_text(Seconds kill_wait);

}  // namespace berth::compat
