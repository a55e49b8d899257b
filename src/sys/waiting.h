// Blocking until a descriptor is ready.
#pragma once

#include <poll.h>

#include <optional>
#include <span>

#include "base/time.h"
#include "sys/host.h"

namespace berth::sys {

// False if the deadline came first. Entries with a negative descriptor are skipped.
bool wait_for(std::span<pollfd> descriptors, std::optional<Instant> deadline = std::nullopt);
bool wait_readable(int fd, std::optional<Instant> deadline = std::nullopt);
bool is_readable(int fd);
void sleep_for(Millis delay);

// The timeout that poll and epoll_wait take.
int timeout_until(std::optional<Instant> deadline);

}  // namespace berth::sys
