#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "history/connection.h"
#include "model/fault.h"

namespace berth::history {

// The table of faults. It names no job: who held the card follows from the records, whichever arrives first.

// Returns how many were new, or knew more than the one with their key.
Result<std::uint64_t> insert_faults(Connection& database, std::span<const Fault> faults);

Result<std::vector<Fault>> select_faults(Connection& database, Time since, Time until);

}  // namespace berth::history
