// This host as a Slurm node.
#pragma once

#include "base/result.h"
#include "formats/slurm/indices.h"

namespace berth::engines::slurm {

struct NodeFacts {
  formats::slurm::IndexedCards indexed;
  bool confines = false;
  std::string stale_file;  // One that changed after slurmd started.
};

// Its ClusterName, or nothing if there is no slurm.conf.
std::string configured_cluster();
// Reads Slurm's files, and runs none of its commands.
Result<NodeFacts> facts_of_node(const std::string& node, const formats::slurm::NodeHardware& hardware);
// NVML is asked only if the kernel does not know every UUID, and for no longer than `patience`.
formats::slurm::NodeHardware own_hardware(const std::string& node, Millis patience);

}  // namespace berth::engines::slurm
