// For `why`: an array's tasks that did not complete, grouped by cause.
#pragma once

#include "cli/named_job.h"
#include "engines/engine.h"
#include "model/explanation.h"

namespace berth::cli {

// It does nothing if there are none.
void add_failures(engines::Engine& engine, const NamedJob& job, Explanation& answer);

}  // namespace berth::cli
