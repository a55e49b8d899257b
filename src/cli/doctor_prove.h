#pragma once

#include "base/options.h"
#include "base/result.h"
#include "cli/verb.h"

namespace berth::cli {

// `berth doctor --prove`. Returns the code to exit with.
Result<int> prove_with_jobs(const Arguments& arguments);

}  // namespace berth::cli
