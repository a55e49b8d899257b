// `berth update` on Grid Engine.
#pragma once

#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "model/job.h"
#include "model/request.h"
#include "model/task_list.h"

namespace berth::engines::sge {

// `amended` is the job with the options applied.
Result<> alter_job(const JobId& id, const TaskList& tasks, const Submission& amended,
                   const std::vector<GivenOption>& options);

}  // namespace berth::engines::sge
