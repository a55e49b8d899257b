#pragma once

#include "check/findings.h"
#include "check/script/job.h"

namespace berth::check {

// Finds the options of a Grid Engine script that qsub refuses or misreads.
void check_qsub_options(const ScriptJob& job, Findings& out);

}  // namespace berth::check
