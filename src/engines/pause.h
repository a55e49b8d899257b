#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "base/time.h"
#include "sys/host.h"
#include "sys/waiting.h"

namespace berth::engines {

// The wait between two questions to an engine. Each costs a cluster's controller, so a long wait asks seldom.
class Pause {
 public:
  explicit Pause(Millis longest = Seconds(10)) : longest_(longest) {}

  void take(std::optional<sys::Instant> deadline = std::nullopt) {
    const Millis left = deadline ? std::chrono::ceil<Millis>(*deadline - sys::steady_now()) : delay_;
    sys::sleep_for(std::clamp(left, Millis(0), delay_));
    delay_ = std::min(delay_ * 5 / 4, longest_);
  }

 private:
  Millis longest_;
  Millis delay_{200};
};

}  // namespace berth::engines
