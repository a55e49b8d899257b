#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "formats/kernel_log.h"
#include "history/store.h"
#include "model/fault.h"

namespace berth::importers {

struct KernelLogOrigin {
  std::string host;          // For lines that name none.
  std::optional<Time> boot;  // For lines that give only the time since then.
};

// The faults of a saved log, each with its time, its host and, where the log or a job of that time shows it, its card's
// UUID. It fails if a line's time cannot be known.
Result<std::vector<Fault>> faults_from_log(std::vector<formats::LoggedFault> lines, const KernelLogOrigin& origin,
                                           history::Store& store);

}  // namespace berth::importers
