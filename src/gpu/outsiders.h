#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/size.h"
#include "model/gpu.h"
#include "model/gpu_use.h"

namespace berth::gpu {

// The processes with their names and users, or none if they do not amount to real use of the card.
std::vector<Outsider> outsiders_among(const std::vector<GpuProcess>& processes,
                                      std::optional<std::uint32_t> utilisation, Bytes idle_memory);
// The same, for a card that no job has.
std::vector<Outsider> outsiders_in(const std::map<std::string, GpuUse>& use, const Gpu& card, Bytes idle_memory);

}  // namespace berth::gpu
