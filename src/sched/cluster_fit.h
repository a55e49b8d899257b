// Could this request run on this cluster, and if not, what is the nearest one that could?
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/cluster.h"
#include "model/explanation.h"

namespace berth::sched {

constexpr std::string_view kSeeAccounts = "`sacctmgr show associations tree` shows which accounts are below which";

struct ClusterFit {
  // In doubt, it fits if its account is below one that the partition admits.
  enum class Kind : std::uint8_t { kFits, kInDoubt, kOutOfService, kNever };
  Kind kind = Kind::kFits;
  std::string obstacle;
  std::vector<const NodeGroup*> suitable;  // In the partition that fits.
};
// It judges the idle cluster, and knows nothing of reservations and quotas.
ClusterFit fit_cluster(const Demand& demand, const Cluster& cluster);

std::optional<Demand> nearest_demand(const Demand& demand, const Cluster& cluster);
Explanation explain(const Demand& demand, const Cluster& cluster);

}  // namespace berth::sched
