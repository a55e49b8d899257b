#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "gpu/nvml.h"
#include "gpu/nvml_library.h"

namespace berth::gpu {

// The lines of the probe's report that say more of a card: its use, its gauges, its links and its MIG instances.

std::vector<Strings> describe_details(const Nvml& nvml, NvmlDevice device, const std::string& uuid);
// Does nothing for any other line.
void read_detail(const std::vector<std::string_view>& fields, NvmlReport& report);

}  // namespace berth::gpu
