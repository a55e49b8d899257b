// A Slurm cluster or a Grid Engine cell, as far as it decides where a request can run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/size.h"
#include "base/text.h"
#include "base/time.h"
#include "model/request.h"

namespace berth {

// A countable resource of a node: "gpu:a100:4".
struct Gres {
  std::string name;
  std::string type;
  std::uint64_t count = 1;

  bool operator==(const Gres&) const = default;
};
std::uint64_t count_gres(const std::vector<Gres>& list, std::string_view name);

// Nodes that are alike in all of this.
struct NodeGroup {
  Strings names;
  std::vector<Gres> gres;
  bool gres_is_known = true;
  std::optional<std::uint32_t> cpus;
  std::optional<Bytes> memory;  // Nothing if it is not known.
  Strings features;
  Strings partitions;
  std::string trouble;  // Why they take no jobs now.
  std::string remark;   // What else bears on their GPUs.
};

// Or a Grid Engine queue.
struct Partition {
  std::string name;
  bool is_default = false;
  std::string closed;  // Its state, if that keeps jobs from starting.
  std::optional<Seconds> longest;
  std::optional<std::uint32_t> most_nodes;
  std::optional<Bytes> most_memory;  // On each node.
  std::optional<std::uint32_t> most_cpus;
  std::uint32_t least_nodes = 0;
  Strings accounts;  // Empty for any.
  Strings denied_accounts;
  Strings qualities;  // Of service. Empty for any.
  bool only_parallel = false;
};

struct Cluster {
  std::vector<NodeGroup> groups;
  std::vector<Partition> partitions;  // Empty if they are not known.
  bool needs_default_partition = false;
  bool features_are_known = true;
  bool has_every_node = true;
  std::string missing;  // What else it would take to be sure that a request can run.
  std::string_view partition_word = "partition";
};

// A request as a cluster sees it.
struct Demand {
  Resources each;  // Of every node.
  std::uint32_t nodes = 1;
  bool may_spread = false;  // More nodes will do, to make up the totals.
  std::uint32_t total_gpus = 0;
  std::uint32_t total_cpus = 0;
  std::vector<Gres> other_gres;
  std::optional<Seconds> time;
  Strings partitions;  // Any one of them. Empty for the default.
  bool any_partition = false;
  std::string constraint;
  Strings only_nodes;
  Strings excluded_nodes;
  std::string account;
  std::string quality;
  bool is_parallel = true;
};

std::string describe(const Gres& gres);
std::string describe(const NodeGroup& group);
// "2 nodes with 4 GPUs of type a100, 64G each".
std::string describe(const Demand& demand);
// The options of `berth run` that make the same request.
std::string as_options(const Demand& demand);

}  // namespace berth
