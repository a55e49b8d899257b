#pragma once

#include <cstdint>
#include <vector>

namespace berth::sys {

// The soft resource limits that a job takes from its submitter, in a fixed order.
std::vector<std::uint64_t> soft_limits();
// Each is cut to this process's hard limit.
void apply_soft_limits(const std::vector<std::uint64_t>& limits);
// Raises to the hard limit those that would hinder a daemon. Returns the limit on descriptors.
std::uint64_t lift_soft_limits();

}  // namespace berth::sys
