// How one attempt of a task ended, and the outcomes that both the daemon and a supervisor can give it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "model/job.h"

namespace berth::lifecycle {

struct Ending {
  Time time;
  Outcome outcome;
};

Outcome cancelled_by(std::string_view user);
Outcome requeued_by(std::string_view user);
Outcome preempted(std::string reason);
Outcome over_share(std::string reason);
// The outcome of an attached job whose command has gone.
Outcome client_gone();

// Decodes the user that cancelled_by() was given. Version 1 of queue.db and of the wire holds it only in the outcome's
// reason, so that wording is part of those formats.
std::optional<std::string> canceller_in(const Outcome& outcome);

}  // namespace berth::lifecycle
