// How a command enters a running job, for `berth attach` and `srun --jobid`.
//
// Only the job's supervisor can start a process that is confined, counted and ended exactly as the job's others are. It
// has no socket that users could reach, so the call goes the other way:
//
//   1. The command listens on an abstract socket that is named after a random ticket, and sends Enter to the daemon.
//   2. The daemon checks that the caller is the owner or root, and queues kWakeSignal with the ticket for the
//   supervisor.
//   3. The supervisor forks a guest into the job. The guest becomes the owner, and only then connects.
//   4. Each checks who the other is. The command sends a Visit with its three streams, and may then send Forward.
//   5. The guest runs the program, and replies with Ended.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/codec.h"
#include "base/text.h"
#include "model/job.h"

namespace berth::queue {

// What ps calls a guest.
constexpr const char* kGuestName = "berth-guest";

inline std::string visit_address(std::int32_t ticket) { return '\0' + ("berth-visit-" + std::to_string(ticket)); }

struct Visit {
  JobId task;
  Strings argv;
  bool has_terminal = false;  // The streams are a pseudo-terminal that is to be the program's own.
  Strings variables;          // These are set on top of the job's.
  // The program gets the job's environment and folder unless these are given. It has the job's cards in either case.
  std::optional<Strings> environment;
  std::string folder;
  BERTH_FIELDS(task, argv, has_terminal, variables, environment, folder)
};

}  // namespace berth::queue
