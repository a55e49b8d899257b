#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/gpu.h"
#include "model/gpu_use.h"
#include "model/wiring.h"

namespace berth::gpu {

// AMD's cards, from what the KFD driver puts in sysfs. `root` goes before every path.

struct AmdCards {
  // In KFD's order, which is ROCm's. A card's `minor` is that of its render node, and it has no index yet. A card that
  // is partitioned is listed as split, and its partitions follow it.
  std::vector<Gpu> cards;
  std::map<std::string, Strings> links;  // XGMI, by PCI address.
  std::map<std::string, GpuUse> use;     // By UUID.
};
AmdCards amd_cards(const std::string& host, const std::string& root = "");

}  // namespace berth::gpu
