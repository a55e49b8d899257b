// What every process that a supervisor starts in a job has in common.
#pragma once

#include "base/result.h"
#include "base/text.h"
#include "queue/home.h"
#include "queue/order.h"

namespace berth::queue {

Strings job_environment(const Home& home, const Launch& launch);

// For a process that is in the job's cgroup: completes its confinement, and gives up root.
Result<> become_owner(const Launch& launch);

}  // namespace berth::queue
