#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <string>

#include "base/result.h"
#include "model/request.h"
#include "sys/fd.h"

namespace berth::queue {

// Sending a signal to a job's steps or to its script, as `scancel --signal` and a job's warning do.
//
// A step that srun started has appended one byte to the job's allocation file, whose position is its number, and holds
// a lock that stands for that number. The lock names the process, which passes a signal on to its tasks.

// Queued, with the signal for the tasks as its value.
inline int relay_signal() { return SIGRTMIN; }

struct StepTicket {
  std::uint32_t number = 0;
  sys::Fd lock;  // This process must not open the file again.
};
Result<StepTicket> enrol_step(const std::string& allocation_file);

// `leader` is the job's first process. The job's owner can lock the file from anywhere, so a process counts as a step
// only if it descends from the job's supervisor.
void signal_job(const std::string& allocation_file, pid_t supervisor, pid_t leader, int signal, SignalScope scope);

}  // namespace berth::queue
