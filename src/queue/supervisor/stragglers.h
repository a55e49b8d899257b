// Finding a job's processes where no cgroup lists them, and ending those whose supervisor has died.
//
// A job that calls berth while the daemon is down starts a new daemon as its own descendant. That daemon and its
// supervisors are never counted as part of the job.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "model/job.h"
#include "queue/home.h"
#include "queue/order.h"
#include "sys/process.h"

namespace berth::queue {

// This process's living descendants.
std::vector<pid_t> descendants(const Home& home);

// Kills what is left of a job whose supervisor has died, and returns when it is gone. `first` was its first process.
void end_stragglers(const Home& home, const Order& order, const std::optional<sys::ProcessId>& first);

// What an unconfined job's processes are marked with. See sys/limits.h.
std::uint64_t family_mark_of(const Home& home, const JobId& job);

}  // namespace berth::queue
