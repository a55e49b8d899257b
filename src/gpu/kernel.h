// What the kernel says about NVIDIA cards, through procfs, sysfs and /dev. It never touches a card, so it cannot hang.
// `root` goes before every path, so that tests can stand in a folder for the machine.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace berth::gpu {

// Those that the driver has, and those on the PCI bus that it has not. They have no index yet.
std::vector<Gpu> kernel_cards(const std::string& root = "");

// How many MIG instances each card that has any is split into, by its minor.
std::map<std::uint32_t, std::size_t> mig_instances(const std::string& root = "");

// A MIG instance, and the minors of the two capability nodes that it takes to open it.
struct MigAccess {
  std::uint32_t gpu_instance = 0;
  std::uint32_t compute_instance = 0;
  std::vector<std::uint32_t> minors;
};
std::vector<MigAccess> mig_accesses(std::uint32_t card_minor, const std::string& root = "");

// The character devices that lead into a card: /dev/nvidiaN, and its nodes in /dev/dri. A node that is missing is
// included where its number can be known, since NVIDIA's libraries create missing nodes. An AMD partition has only its
// render node.
std::vector<dev_t> devices_of(const Gpu& card, const std::string& root = "");

// What a job that has `own` must not open.
std::vector<dev_t> devices_outside(const std::vector<Gpu>& own, const std::vector<Gpu>& all,
                                   const std::string& root = "");

}  // namespace berth::gpu
