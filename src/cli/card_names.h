// Finds the card that a user has named.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/gpu.h"

namespace berth::cli {

Result<GpuStatus> card_named(const std::string& id, std::vector<GpuStatus> cards);

}  // namespace berth::cli
