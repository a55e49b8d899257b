// How many cards Grid Engine has debited for a job on this host, and which, if it chooses them.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "base/text.h"
#include "formats/sge/active_job.h"

namespace berth::engines::sge {

struct Need {
  std::uint32_t count = 0;
  std::string map;  // The name of the RSMAP, if the engine chooses.
  Strings ids;      // Those that it chose.
  // All of the host's ids, if another of them may stand in for one whose card cannot be had.
  Strings substitutes;
};

// `folder` is that of the hooks.
Result<Need> need_of(const std::string& folder, const formats::sge::ActiveJob& job);

}  // namespace berth::engines::sge
