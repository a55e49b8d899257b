// Which job has which of Slurm's GPUs.
//
// Only `scontrol --details show job` says so in every release, and there a job's name or comment can pass for more
// lines, or for other jobs. So the jobs, their owners and their own texts come from squeue, whose fields are safe, and
// only the lines of each one's nodes from scontrol.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "formats/setting.h"
#include "sched/node_loads.h"

namespace berth::engines::slurm {

struct Holding {
  std::string job;
  std::string user;
  std::string node;
  std::uint32_t index = 0;  // In Slurm's list for that node.
};

// From "gpu:a:2(IDX:0,2),gpu:b:1(IDX:3)" or, as shards and MPS are shown from Slurm 23.11, "shard:2(2/8,0/8)".
std::vector<std::uint32_t> granted_indices(std::string_view gres);

Result<std::vector<Holding>> list_holdings();
// `listing` has what `scontrol --details show node` prints.
Result<std::map<std::string, sched::NodeLoad>> loads_of_nodes(const std::vector<formats::Entry>& listing);

}  // namespace berth::engines::slurm
