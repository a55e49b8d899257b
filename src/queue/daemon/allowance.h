#pragma once

#include <sys/types.h>

#include <map>

#include "base/time.h"
#include "sys/host.h"

namespace berth::queue {

// The daemon has one thread, so a user whose calls are costly could keep it from everyone else. Each user's calls may
// take a quarter of its time, after a first tenth of a second. The daemon's own user has no limit.
class Allowance {
 public:
  // For the time since `began`.
  void charge(uid_t user, sys::Instant began);
  // How long the user's next call must wait.
  [[nodiscard]] Millis delay_for(uid_t user) const;

 private:
  std::map<uid_t, sys::Instant> paid_off_;
};

}  // namespace berth::queue
