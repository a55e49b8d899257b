// The time, as the ledger and the dispatcher see it. Tests pass a clock of their own.
#pragma once

#include <vector>

#include "base/interface.h"
#include "base/time.h"
#include "sys/host.h"

namespace berth::queue {

class Clock : public Interface {
 public:
  // The time of day, which can be set back.
  [[nodiscard]] virtual Time now() const = 0;
  // The time that deadlines are measured in, which cannot.
  [[nodiscard]] virtual sys::Instant instant() const = 0;
};

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Time now() const override { return sys::now(); }
  [[nodiscard]] sys::Instant instant() const override { return sys::steady_now(); }
};

// The instants at which a part of the daemon needs a turn, even if nothing else happens. Those that are past are
// ignored, so a part need not clear them.
using Deadlines = std::vector<sys::Instant>;

}  // namespace berth::queue
