#include "queue/daemon/allowance.h"

#include <unistd.h>

#include <algorithm>

namespace berth::queue {

void Allowance::charge(uid_t user, sys::Instant began) {
  static const uid_t own = ::geteuid();
  if (user != own) paid_off_[user] = std::max(paid_off_[user], began) + 4 * (sys::steady_now() - began);
}

Millis Allowance::delay_for(uid_t user) const {
  constexpr Millis kCredit{400};
  // Many waiting calls must not each wake the daemon all the time.
  constexpr Millis kShortestDelay{50};
  const auto found = paid_off_.find(user);
  const Millis over =
      found == paid_off_.end() ? Millis(0) : std::chrono::floor<Millis>(found->second - sys::steady_now()) - kCredit;
  return over > Millis(0) ? std::max(over, kShortestDelay) : Millis(0);
}

}  // namespace berth::queue
