#include "gpu/machine.h"

#include <algorithm>

#include "gpu/amd.h"
#include "gpu/kernel.h"
#include "sys/files.h"

namespace berth::gpu {
namespace {

Wiring wiring_in_sysfs(const std::string& pci, const std::string& root) {
  const std::string device = fmt::format("{}/sys/bus/pci/devices/{}", root, pci);
  Wiring wiring{.numa_node = to_number<std::uint32_t>(sys::read_value(device + "/numa_node"))};
  if (wiring.numa_node) wiring.cpus = sys::read_value(device + "/local_cpulist");
  // It links to /sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0/...
  const std::string path = sys::parent_of(sys::canonical_path(device).value_or("/"));
  for (const std::string_view part : split(path, '/')) {
    if (contains(part, ":")) wiring.bridges.emplace_back(part);
  }
  return wiring;
}

// NVML names them. The kernel knows them too, by a name that CUDA also takes.
std::vector<Gpu> instances_of(const Gpu& card, const NvmlReport& nvml, const std::string& root) {
  std::vector<Gpu> instances;
  for (const MigAccess& access : card.minor ? mig_accesses(*card.minor, root) : std::vector<MigAccess>()) {
    Gpu& instance = instances.emplace_back(card);
    instance.parent = card.uuid;
    instance.capabilities = access.minors;
    instance.uuid = fmt::format("MIG-{}/{}/{}", card.uuid, access.gpu_instance, access.compute_instance);
    instance.model = "MIG instance";
    instance.memory.reset();
    for (const MigInstance& named : nvml.instances) {
      if (named.parent == card.uuid && named.gpu_instance == access.gpu_instance &&
          named.compute_instance == access.compute_instance)
        std::tie(instance.uuid, instance.model, instance.memory) = std::tie(named.uuid, named.model, named.memory);
    }
    if (!is_of_type(instance.model, "mig")) instance.model += " MIG";
  }
  return instances;
}

}  // namespace

void mark_unusual(std::vector<Gpu>& cards) {
  const auto is_usual = [](const Gpu& card) { return card.make == Make::kNvidia && card.parent.empty(); };
  // One that is out of order counts, so that what a request means does not change with the weather.
  const bool has_usual = std::ranges::any_of(
      cards, [&](const Gpu& card) { return is_usual(card) && card.index && card.health != GpuHealth::kSplit; });
  const bool has_instances = std::ranges::any_of(cards, &Gpu::is_mig_instance);
  for (Gpu& card : cards)
    card.is_unusual = !is_usual(card) && (has_usual || (card.make == Make::kAmd && has_instances));
}

Inventory survey(const NvmlReport& nvml, const std::string& host, const std::string& root) {
  // The kernel is read after NVML, which wakes the cards, fills in their UUIDs and creates their nodes.
  Inventory inventory = combine(kernel_cards(root), nvml, host);
  inventory.use = nvml.use;
  std::uint32_t next_index = 0;
  std::vector<Gpu> cards;
  for (Gpu& card : inventory.cards) {
    if (card.index) ++next_index;
    std::vector<Gpu> instances = card.usable() ? instances_of(card, nvml, root) : std::vector<Gpu>();
    if (card.usable() && (!instances.empty() || std::ranges::count(nvml.in_mig_mode, card.uuid) > 0))
      card.health = GpuHealth::kSplit;
    Wiring& wiring = inventory.wirings[card.pci] = wiring_in_sysfs(card.pci, root);
    if (const auto links = nvml.links.find(card.uuid); links != nvml.links.end()) wiring.links = links->second;
    cards.push_back(std::move(card));
    append(cards, std::move(instances));
  }
  AmdCards amd = amd_cards(host, root);
  if (cards.empty() && !amd.cards.empty()) inventory.discovery = Discovery::kSysfs;
  for (Gpu& card : amd.cards) {
    card.host = host;
    card.index = card.is_partition() ? cards.back().index : std::optional(next_index++);
    (inventory.wirings[card.pci] = wiring_in_sysfs(card.pci, root)).links = amd.links[card.pci];
    cards.push_back(std::move(card));
  }
  inventory.use.merge(amd.use);
  mark_unusual(cards);
  inventory.cards = std::move(cards);
  return inventory;
}

}  // namespace berth::gpu
