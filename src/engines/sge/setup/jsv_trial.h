// Whether qmaster can run berth's JSV. If it cannot, it refuses every job in the cell.
//
// Only a real submission reaches a server JSV: `qsub -w v` and `-verify` stop short of it. So a held job is submitted,
// which the JSV knows by its name and refuses in words of its own.
#pragma once

#include <string_view>

#include "base/result.h"

namespace berth::engines::sge {

constexpr std::string_view kTrialName = "berth-jsv-trial";
constexpr std::string_view kTrialPassed = "this job's name is kept for trying the JSV, which works";

// Fails with what qsub said. If the cell takes no job from here, it can only say so.
Result<> try_jsv();

}  // namespace berth::engines::sge
