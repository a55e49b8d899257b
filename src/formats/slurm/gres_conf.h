// gres.conf, and the cards that it and slurm.conf together give a node.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "formats/setting.h"
#include "formats/slurm/config.h"
#include "formats/slurm/slurm_conf.h"
#include "model/cluster.h"

namespace berth::formats::slurm {

struct GresRecord {
  const Entry* line = nullptr;
  std::string_view name;  // Empty on a line that only sets AutoDetect.
  std::string_view type;
  const Setting* file = nullptr;  // File= or MultipleFiles=.
  Strings files;
  std::uint64_t count = 1;
  bool is_known = true;  // Not for a template's, nor for one that Slurm could not read.

  [[nodiscard]] bool is_one_device() const { return file != nullptr && file->is("MultipleFiles"); }
};
using GresRecords = std::vector<const GresRecord*>;

struct GresConf {
  Config config;
  std::deque<GresRecord> records;
  GresRecords for_every_node;
  std::unordered_map<std::string, GresRecords> for_node;
  HostLists host_lists;

  // In the order of the file.
  [[nodiscard]] GresRecords records_of(const std::string& node) const;
};

Result<GresConf> read_gres_conf(Config config);

// The AutoDetect in force for a node with those records. Null if it is off.
const Setting* autodetect_of(const GresRecords& records);

struct Card {
  std::string_view file;
  const GresRecord* record = nullptr;
};

struct NodeCards {
  std::vector<Card> cards;  // A card's place here is Slurm's index for it.
  std::vector<Card> ignored;
  std::vector<Gres> missing;  // What slurm.conf declares and gres.conf does not give.
};
// As slurmd matches them without AutoDetect: type by type in the order of `declared`, and then in the order of the
// file.
NodeCards match_cards(const std::vector<Gres>& declared, const GresRecords& records);

}  // namespace berth::formats::slurm
