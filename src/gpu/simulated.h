#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "gpu/inventory.h"

namespace berth::gpu {

// Whether a value of BERTH_SIMULATE is a list such as "4" or "2xA100,2xT4", and not the name of a JSON file.
bool is_card_list(std::string_view setting);

// The cards that a value of BERTH_SIMULATE describes. Their UUIDs follow from `seed`.
Result<Inventory> simulated_inventory(const std::string& setting, std::string_view seed, const std::string& host);

}  // namespace berth::gpu
