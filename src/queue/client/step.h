// Steps: `berth run` inside a job uses that job's allocation.
//
// A step is no job. The command simply takes this process's place, so it is already confined, and its terminal, signals
// and exit code are its own. A step that asks for GPUs gets cards that no other such step has, and waits only for
// those steps: never for the shell or script that started it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/request.h"
#include "queue/allocation.h"
#include "queue/home.h"

namespace berth::queue {

// The running job of this queue that this process is part of, if it is.
std::optional<Allocation> enclosing_allocation(const Home& home);

// The grants that the step may use, once they are its own. It marks the environment, for steps inside this one.
// With `overlaps` it neither waits for cards nor keeps others from them. With `cpus`, it also waits for so many of the
// job's CPUs that no other step has asked for.
struct StepManner {
  bool overlaps = false;
  std::uint32_t cpus = 0;
};
Result<std::vector<VisibleCard>> claim_step(const Home& home, const Allocation& allocation, const Request& request,
                                            StepManner manner, Strings& environment);

// Returns only if the command could not be run.
Result<int> run_step(const Home& home, const Allocation& allocation, const Request& request, const Work& work);

}  // namespace berth::queue
