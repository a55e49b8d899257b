#pragma once

#include <string>
#include <vector>

#include "gpu/inventory.h"
#include "gpu/nvml.h"
#include "model/gpu.h"

namespace berth::gpu {

// All that the local queue can hand out: NVIDIA's cards, their MIG instances after them, and then AMD's cards with
// their partitions.
Inventory survey(const NvmlReport& nvml, const std::string& host, const std::string& root = "");

// Marks the cards that a plain request does not get, because a CUDA program would not run on them as on the others.
void mark_unusual(std::vector<Gpu>& cards);

}  // namespace berth::gpu
