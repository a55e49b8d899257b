// The process that runs a program in a job for somebody outside it. See queue/visit.h.
#pragma once

#include <cstdint>
#include <optional>

#include "isolate/cgroup.h"
#include "queue/home.h"
#include "queue/order.h"

namespace berth::queue {

// Forks a guest into the job. It is one of the job's processes from then on, and the supervisor owes it nothing.
void start_guest(const Home& home, const isolate::Cgroup& cgroup, const Launch& launch, std::int32_t ticket);

}  // namespace berth::queue
