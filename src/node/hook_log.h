#pragma once

#include <string>

namespace berth::node {

// Writes the message to every place that may still work: standard error, syslog, and hook.log in BERTH_HOME. It takes
// a second at most.
void log_hook_failure(const std::string& message);

}  // namespace berth::node
