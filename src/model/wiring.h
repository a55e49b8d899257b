#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/gpu.h"

namespace berth {

// How a card is connected. What is not known is empty.
struct Wiring {
  std::optional<std::uint32_t> numa_node;
  std::string cpus;  // Those of its NUMA node: "0-15,32-47".
  Strings bridges;   // The PCI bridges on the way to it, from its root.
  Strings links;     // For each NVLink or XGMI link, the PCI address at the far end, or kFabric.
};
constexpr std::string_view kFabric = "switch";

// By PCI address.
using Wirings = std::map<std::string, Wiring>;

// For each pair of cards, by their positions: 0 across sockets, and more for a NUMA node, for each shared level of
// PCIe switches, and for each direct link. Any link outweighs any switch, and any switch a NUMA node. Empty if all
// pairs are alike.
using Closeness = std::vector<std::vector<std::uint32_t>>;
Closeness closeness_of(const std::vector<Gpu>& cards, const Wirings& wirings);

// The numbers in "0-3,8".
std::vector<std::uint32_t> cpus_in(std::string_view list);

}  // namespace berth
