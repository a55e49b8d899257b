// An RSMAP is a consumable whose units have ids. The engine chooses which of them a job gets.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "model/gpu.h"

namespace berth::formats::sge {

// The ids in a host's capacity, such as "4(0-3)" or "2(gpu0 gpu1)".
Strings ids_in_map(std::string_view capacity);

// The one of `ids` that names the card. Sites write ids as indices, UUIDs, device files, or names that end in the
// index, such as "gpu1".
std::optional<std::string> id_of_card(const Gpu& card, const Strings& ids);

}  // namespace berth::formats::sge
