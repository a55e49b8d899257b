#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace berth::engines::sge {

// What Grid Engine runs. `folder` is the one that `berth setup sge` wrote.

// A job that has this variable runs again if it fails after a hardware fault of one of its cards.
constexpr std::string_view kRequeueVariable = "BERTH_REQUEUE";

// As shepherd_cmd, in the job's folder: claims its cards, runs the real shepherd confined to them, and records it.
// Returns the code to exit with, which tells execd what to do with a job that was refused.
int wrap_shepherd(const std::string& folder);

// These two speak their protocols on standard input and output, until they are told to quit.
Result<> run_sensor(const std::string& folder);
Result<> run_jsv(const std::string& folder);

}  // namespace berth::engines::sge
