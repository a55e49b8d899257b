#pragma once

#include <optional>
#include <string>

#include "check/site.h"
#include "formats/setting.h"
#include "formats/sge/cell.h"
#include "model/cluster.h"

namespace berth::check {

// From slurm.conf and gres.conf, with the states of a listing; or from the listing alone. Nothing without nodes.
std::optional<Cluster> slurm_cluster_of(const Site& site);
std::optional<Cluster> sge_cluster_of(const formats::sge::Cell& cell);

// Why a listed node takes no jobs, or nothing.
std::string trouble_of(const formats::Entry& listed_node);
// The consumables that count the cell's GPUs and its hosts' memory, or null.
const formats::Entry* gpu_complex(const formats::sge::Cell& cell);
const formats::Entry* memory_complex(const formats::sge::Cell& cell);

}  // namespace berth::check
