// Which physical card each of Slurm's GPU indices is. An index is a place in a list, and not a device's number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/slurm/gres_conf.h"
#include "model/cluster.h"
#include "model/gpu.h"

namespace berth::formats::slurm {

struct NodeHardware {
  std::vector<Gpu> cards;                              // NVIDIA's in PCI order, and then AMD's.
  std::map<std::uint32_t, std::size_t> mig_instances;  // By their card's minor.
  std::vector<Gpu> instances;                          // Those same instances, where their cards' UUIDs are known.
};

struct IndexedCards {
  std::vector<Gpu> cards;          // By Slurm's index. One that is not certain has nothing but that index.
  std::string doubt;               // Why, if any is not.
  std::set<std::uint32_t> minors;  // Of the cards that Slurm has, even if their order is in doubt. Empty if not known.
  bool has_mig = false;
};

IndexedCards index_cards(const std::vector<Gres>& declared, const GresRecords& records, const NodeHardware& hardware);
// From Slurm 26.05, a node that `slurmd -Z` adds detects its GPUs unless gres.conf speaks of them, and need not declare
// them.
IndexedCards index_cards_of_dynamic_node(std::vector<Gres> declared, const GresRecords& records,
                                         const NodeHardware& hardware);

// "0,2-3". Nothing for anything else.
std::optional<std::vector<std::uint32_t>> parse_indices(std::string_view text);

}  // namespace berth::formats::slurm
