// A job's first process, until it runs the command.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/text.h"
#include "isolate/cgroup.h"
#include "queue/attempt_file.h"
#include "queue/home.h"
#include "queue/order.h"
#include "sys/fd.h"
#include "sys/spawn.h"

namespace berth::queue {

struct Command {
  Strings argv;
  Strings environment;
  std::optional<sys::PreparedCall> prepared;  // It points into the two above.
};
Command command_of(const Home& home, const Launch& launch);

struct FirstProcess {
  const Launch& launch;
  const AttemptFile& attempt;
  const isolate::Cgroup* cgroup_to_enter;
  const sys::Fd& parked_streams;  // It is open only for an attached command.
  int log;                        // The queue's own output file for the job, or -1.
  int complaints;
  std::optional<std::uint64_t> family_mark;  // Only a job without a cgroup needs one.
  Command& command;
};

// Enters the cgroup, becomes the owner, and only then touches the owner's paths and runs the command. If any of that
// fails, it writes why to `complaints` and exits.
[[noreturn]] void become_job(const FirstProcess& process);

}  // namespace berth::queue
