#include "model/wiring.h"

#include <algorithm>
#include <set>

#include "model/array.h"

namespace berth {
namespace {

std::uint32_t closeness_of_pair(const Wiring& one, const Wiring& other, const std::string& other_pci) {
  const auto through_fabric =
      std::min(std::ranges::count(one.links, kFabric), std::ranges::count(other.links, kFabric));
  const auto links = std::ranges::count(one.links, other_pci) + through_fabric;
  const auto bridges = std::ranges::mismatch(one.bridges, other.bridges).in1 - one.bridges.begin();
  // Cards that have only their root in common are as far apart as any on one node.
  const auto switches = std::max<std::ptrdiff_t>(0, bridges - 1);
  return static_cast<std::uint32_t>((10'000 * links) + (100 * switches) +
                                    (one.numa_node && one.numa_node == other.numa_node ? 1 : 0));
}

}  // namespace

Closeness closeness_of(const std::vector<Gpu>& cards, const Wirings& wirings) {
  Closeness closeness(cards.size(), std::vector<std::uint32_t>(cards.size()));
  std::set<std::uint32_t> values;
  for (std::size_t a = 0; a < cards.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const auto one = wirings.find(cards[a].pci);
      const auto other = wirings.find(cards[b].pci);
      if (one != wirings.end() && other != wirings.end())
        closeness[a][b] = closeness[b][a] = std::max(closeness_of_pair(one->second, other->second, other->first),
                                                     closeness_of_pair(other->second, one->second, one->first));
      values.insert(closeness[a][b]);
    }
  }
  return values.size() > 1 ? closeness : Closeness();
}

std::vector<std::uint32_t> cpus_in(std::string_view list) {
  const Indices all = expand(parse_array(list).value_or(Array()).ranges);
  return {all.begin(), all.end()};
}

}  // namespace berth
