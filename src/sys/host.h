// Facts about this machine, and its clocks.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/size.h"
#include "base/time.h"

namespace berth::sys {

// Without the domain.
std::string host_name();
std::string full_host_name();
// Changes at every boot.
std::string boot_id();
// The CPUs that this process may use.
std::uint32_t cpu_count();
Bytes memory_size();
std::uint64_t random_number();

Time now();
// The same clock, from 1970.
inline Millis wall_clock() { return std::chrono::floor<Millis>(std::chrono::system_clock::now().time_since_epoch()); }

// For deadlines, which must not move when the time of day is set.
using Instant = std::chrono::steady_clock::time_point;
inline Instant steady_now() { return std::chrono::steady_clock::now(); }
// Cut to a century, beyond which an Instant would overflow.
Instant deadline_in(Millis delay);

}  // namespace berth::sys
