#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>

#include "model/request.h"
#include "queue/step_log.h"

namespace berth::queue {

// Sending a signal to a job's steps or to its script, as `scancel --signal` and a job's warning do.
//
// A step that srun started holds a lock on the job's allocation file, which stands for its number. The lock names the
// process, which passes a signal on to its tasks.

// Queued, with the signal for the tasks as its value.
inline int relay_signal() { return SIGRTMIN; }

void enrol_step(const StepLog& step);

// `leader` is the job's first process. The job's owner can lock the file from anywhere, so a process counts as a step
// only if it descends from the job's supervisor.
void signal_job(const std::string& allocation_file, pid_t supervisor, pid_t leader, int signal, SignalScope scope);

}  // namespace berth::queue
