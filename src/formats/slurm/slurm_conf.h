// The nodes and partitions of slurm.conf, with their defaults applied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "formats/setting.h"
#include "formats/slurm/config.h"
#include "formats/source.h"
#include "model/cluster.h"

namespace berth::formats::slurm {

// Expands host lists, up to a total that keeps reading quick. One that is malformed is noted and stands for no host.
class HostLists {
 public:
  Result<Strings> expand(const Setting& setting);
  std::vector<Flaw> flaws;

 private:
  std::size_t total_ = 0;
};

// A line, with the DEFAULT lines before it.
struct Definition {
  const Entry* line = nullptr;
  const Entry* defaults = nullptr;

  [[nodiscard]] const Setting* find(std::string_view key) const;
};

struct NodeLine : Definition {
  Strings names;
  std::vector<Gres> gres;  // Those of Gres= that GresTypes lists.
  bool gres_is_known = true;
  std::uint32_t cpus = 1;
  std::uint32_t sockets = 1;
  std::optional<std::uint32_t> cores;  // Only where CoresPerSocket is stated.

  // Its Gres=, or else its names.
  [[nodiscard]] Span declaration() const { return find("Gres") != nullptr ? find("Gres")->span : line->head().span; }
};

struct PartitionLine : Definition {
  bool has_all_nodes = false;
  Strings nodes;  // Those that exist.
  Strings unknown_nodes;
};

struct SlurmConf {
  Config config;
  std::vector<NodeLine> node_lines;
  std::unordered_map<std::string, std::size_t> line_of_node;
  std::vector<PartitionLine> partitions;
  HostLists host_lists;
  std::deque<Entry> defaults;

  struct Duplicate {
    std::string node;
    Span first;
    Span again;
  };
  std::vector<Duplicate> duplicates;

  [[nodiscard]] const Setting* find(std::string_view key) const { return config.find(key); }
  // The node must be defined.
  [[nodiscard]] const NodeLine& line_of(const std::string& node) const { return node_lines[line_of_node.at(node)]; }
  // The first Gres= that names a GPU, whether or not GresTypes does.
  [[nodiscard]] const Setting* first_gpus() const;
};

Result<SlurmConf> read_slurm_conf(Config config);

}  // namespace berth::formats::slurm
