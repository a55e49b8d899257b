#include "sys/waiting.h"

#include <algorithm>
#include <climits>

namespace berth::sys {

int timeout_until(std::optional<Instant> deadline) {
  if (!deadline) return -1;
  const Millis left = std::chrono::ceil<Millis>(*deadline - steady_now());
  return static_cast<int>(std::clamp<Millis::rep>(left.count(), 0, INT_MAX));
}

bool wait_for(std::span<pollfd> descriptors, std::optional<Instant> deadline) {
  while (::poll(descriptors.data(), descriptors.size(), timeout_until(deadline)) <= 0) {
    if (deadline && steady_now() >= *deadline) return false;
  }
  return true;
}

bool wait_readable(int fd, std::optional<Instant> deadline) {
  pollfd one{.fd = fd, .events = POLLIN};
  return wait_for({&one, 1}, deadline);
}

bool is_readable(int fd) { return wait_readable(fd, steady_now()); }

void sleep_for(Millis delay) { wait_for({}, deadline_in(delay)); }

}  // namespace berth::sys
