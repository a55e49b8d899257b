// A job's first process, between fork and exec.
#pragma once

#include <vector>

#include "queue/attempt_file.h"
#include "queue/home.h"
#include "queue/order.h"

namespace berth::queue {

struct FirstProcess {
  const Home& home;
  const Launch& launch;
  const AttemptFile& attempt;
  const isolate::Cell* cell_to_enter;
  const std::vector<sys::Fd>& streams;  // Of an attached command, or none.
  int log;                              // The queue's own output file for the job, or -1.
  int complaints;
  Strings& environment;
};

// It is made before the fork, after which each page that is touched costs a fault.
Strings job_environment(const Home& home, const Launch& launch);

// Enters the cell, becomes the owner, and only then touches the owner's paths and runs the command. If any of that
// fails, it writes why to `complaints` and exits.
[[noreturn]] void become_job(const FirstProcess& process);

}  // namespace berth::queue
