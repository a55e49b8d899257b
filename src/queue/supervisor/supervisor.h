// A supervisor looks after one running job at a time, and needs no daemon to see it through. When the job is over it
// takes the next order, which saves starting a program for each job, and it ends when its daemon lets go of it.
#pragma once

#include "base/result.h"
#include "queue/home.h"

namespace berth::queue {

Result<> supervise(const Home& home);

}  // namespace berth::queue
