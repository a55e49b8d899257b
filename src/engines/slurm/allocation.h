// Which cards a job has on a node, from four sources. Each later one corrects those before it, and leaves a note if
// they disagree:
//
//   1. the indices in the Prolog's SLURM_JOB_GPUS, read through the node's configuration;
//   2. the UUIDs in the Prolog's CUDA_VISIBLE_DEVICES, which AutoDetect puts there from Slurm 25.11;
//   3. what the job's cgroup lets it open;
//   4. for a job that has no such cgroup, the indices that the controller lists while it runs.
//
// The first two can be incomplete. slurmd sets them once for each type of GPU that the job has, and each type
// overwrites the one before (gres_common_prep_set_env). From 24.05 a request that names no type is split by type too.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "engines/slurm/node.h"
#include "model/record.h"

namespace berth::engines::slurm {

// The numbers are the cards' minors. A card that has no device file is in neither set.
struct CardAccess {
  bool is_filtered = false;  // Slurm limits the devices of the job's processes. If not, the sets are empty.
  std::set<std::uint32_t> open;
  std::set<std::uint32_t> denied;
  std::set<std::string> open_instances;  // The UUIDs of the MIG instances whose capability nodes it can open too.
};

// Sets the record's cards and note from the Prolog's variables. It never claims confinement.
void take_prolog_variables(Record& record, std::string_view job_gpus, std::string_view visible_devices,
                           const NodeFacts& facts);
void take_card_access(Record& record, const CardAccess& access, const NodeFacts& facts);
void take_controller_indices(Record& record, const std::vector<std::uint32_t>& indices, const NodeFacts& facts);
// The UUIDs of those of the job's cards that a step can open. Nothing if that is no evidence, or a card has none.
std::optional<Strings> cards_of_step(const Record& job, const CardAccess& access);

}  // namespace berth::engines::slurm
