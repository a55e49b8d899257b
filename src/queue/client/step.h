// Steps: `berth run` inside a job uses that job's allocation.
//
// A step is no job. Its command is this process's child, so it is already confined, and has the same terminal. This
// process passes signals on, records how the command ended, and then ends in the same way. A step that asks for GPUs
// gets cards that no other such step has, and waits only for those steps: never for the shell or script that started
// it.
#pragma once

#include <sys/signalfd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/job.h"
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

// The name of the process that sent the signal, such as "berth-job".
std::string sender_of(const signalfd_siginfo& signal);
JobState state_after_term_from(std::string_view sender);

Result<int> run_step(const Home& home, const Allocation& allocation, const Request& request, const Work& work);

}  // namespace berth::queue
