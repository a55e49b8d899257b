#include "gpu/amd.h"

#include <unistd.h>

#include <algorithm>

#include "sys/files.h"
#include "sys/host.h"

namespace berth::gpu {
namespace {

constexpr std::string_view kKfd = "/sys/devices/virtual/kfd/kfd";

using Properties = std::map<std::string, std::uint64_t, std::less<>>;

Properties properties_in(const std::string& folder) {
  Properties properties;
  const std::string text = sys::read_value(folder + "/properties");
  for (const std::string_view line : split(text, '\n'))
    properties[std::string(cut(line, ' ').first)] = to_number<std::uint64_t>(cut(line, ' ').second).value_or(0);
  return properties;
}

std::string pci_folder(const std::string& pci, const std::string& root) {
  return fmt::format("{}/sys/bus/pci/devices/{}", root, pci);
}

std::string pci_of(Properties& node, const std::string& root) {
  const std::uint64_t location = node["location_id"];
  const std::string slot =
      fmt::format("{:04x}:{:02x}:{:02x}", node["domain"], (location >> 8U) & 0xffU, (location >> 3U) & 0x1fU);
  // The low bits number the partitions of one card, unless a GPU really has that PCI function, as a virtual one may.
  std::string function = fmt::format("{}.{}", slot, location & 7U);
  if (sys::exists(pci_folder(function, root) + "/drm")) return function;
  return slot + ".0";
}

// One GPU as ROCm sees it: a whole card, or a partition of one.
struct KfdNode {
  std::string folder;
  std::string gpu_id;
  std::uint64_t unique_id = 0;  // It is 0 if there is none. Some kernels give all partitions their card's.
  std::uint64_t device_id = 0;
  bool is_apu = false;
  Gpu gpu;  // It has no UUID yet.
};

// Whether the GPU is a part of the processor. sysfs does not say so, but its gfx_target_version does, except for the
// MI300A, which shares gfx942 with discrete cards.
bool is_known_apu(Properties& node) {
  constexpr std::uint64_t kMi300a = 0x74a0;
  constexpr std::uint64_t kStrixFamily = 1105;
  const std::uint64_t target = node["gfx_target_version"];
  return node["device_id"] == kMi300a || target / 100 == kStrixFamily ||
         is_among(std::to_string(target), "70000 80001 90002 90012 100103 100303 100305 100306 100307 110003");
}

std::optional<Bytes> memory_of(const std::string& folder) {
  Bytes total = 0;
  for (const std::string& bank : sys::list_folder(folder + "/mem_banks")) {
    Properties properties = properties_in(fmt::format("{}/mem_banks/{}", folder, bank));
    if (properties["heap_type"] == 1 || properties["heap_type"] == 2) total += properties["size_in_bytes"];
  }
  return total == 0 ? std::nullopt : std::optional(total);
}

// "AMD Instinct MI250X gfx90a". Many cards give no product name.
std::string model_of(const std::string& device, std::uint64_t target) {
  const std::string product = sys::read_value(device + "/product_name");
  return fmt::format("{}{}{}gfx{}{:x}{:x}", contains(product, "AMD") ? "" : "AMD ", product, product.empty() ? "" : " ",
                     target / 10'000, target / 100 % 100, target % 100);
}

void read_sensors(const std::string& device, GpuUse& use) {
  for (const std::string& name : sys::list_folder(device + "/hwmon")) {
    const auto thousands = [&](const char* file) -> std::optional<std::uint32_t> {
      const auto value = to_number<std::uint32_t>(sys::read_value(fmt::format("{}/hwmon/{}/{}", device, name, file)));
      return value ? std::optional(*value / 1000) : std::nullopt;
    };
    use.milliwatts = std::max(thousands("power1_average"), thousands("power1_input"));
    use.celsius = thousands("temp1_input");
  }
  // The memory controller's errors, as "ue: N" and "ce: N".
  const std::string errors = sys::read_value(device + "/ras/umc_err_count");
  for (const std::string_view line : split(errors, '\n')) {
    const auto [kind, count] = cut(line, ':');
    if (is_among(kind, "ue ce"))
      (kind == "ue" ? use.wear.uncorrected : use.wear.corrected) = to_number<std::uint64_t>(trim(count));
  }
}

GpuUse use_of_card(const Gpu& card, const std::string& root) {
  const std::string device = pci_folder(card.pci, root);
  const char* const used = card.has_unified_memory ? "/mem_info_gtt_used" : "/mem_info_vram_used";
  GpuUse use{.utilisation = to_number<std::uint32_t>(sys::read_value(device + "/gpu_busy_percent")),
             .memory = to_number<Bytes>(sys::read_value(device + used))};
  read_sensors(device, use);
  return use;
}

std::optional<std::vector<GpuProcess>> processes_of(const KfdNode& node, const std::string& root) {
  const std::string folder = fmt::format("{}{}/proc", root, kKfd);
  if (!sys::exists(folder)) return std::nullopt;
  std::vector<GpuProcess> processes;
  for (const std::string& pid : sys::list_folder(folder)) {
    // A process has such a file for every card that it could use.
    const auto held = to_number<Bytes>(sys::read_value(fmt::format("{}/{}/vram_{}", folder, pid, node.gpu_id)));
    if (held > 0U) processes.push_back({.pid = to_number<std::int32_t>(pid).value_or(0), .memory = held});
  }
  return processes;
}

Strings links_of(const KfdNode& node, const std::string& root) {
  constexpr std::uint64_t kXgmi = 11;
  Strings links;
  for (const std::string& name : sys::list_folder(node.folder + "/io_links")) {
    Properties link = properties_in(fmt::format("{}/io_links/{}", node.folder, name));
    Properties far_end = properties_in(fmt::format("{}/{}", sys::parent_of(node.folder), link["node_to"]));
    if (link["type"] == kXgmi) links.push_back(pci_of(far_end, root));
  }
  return links;
}

// KFD gives the size of the pool that ROCm allocates from. For an APU that is either the memory that the firmware has
// set aside, which the host does not count as its own, or a part of the host's.
void note_unified_memory(KfdNode& node, const std::string& root) {
  Gpu& gpu = node.gpu;
  const auto dedicated = to_number<Bytes>(sys::read_value(pci_folder(gpu.pci, root) + "/mem_info_vram_total"));
  // No discrete card has a pool that is larger than its own memory.
  if (dedicated && gpu.memory > dedicated) node.is_apu = true;
  if (!node.is_apu) return;
  if (!gpu.memory) gpu.memory = sys::memory_size();
  gpu.has_unified_memory = gpu.memory != dedicated;
}

std::vector<KfdNode> read_kfd_nodes(const std::string& root) {
  const std::string top = fmt::format("{}{}/topology/nodes", root, kKfd);
  Strings names = sys::list_folder(top);
  std::ranges::sort(names, {}, [](const std::string& name) { return to_number<int>(name); });
  std::vector<KfdNode> nodes;
  for (const std::string& name : names) {
    KfdNode node{.folder = sys::resolve_path(top, name)};
    // It is 0 for a CPU, and cannot be read for a card that a cgroup denies.
    node.gpu_id = sys::read_value(node.folder + "/gpu_id");
    if (node.gpu_id.empty() || node.gpu_id == "0") continue;
    Properties properties = properties_in(node.folder);
    const std::string pci = pci_of(properties, root);
    node.unique_id = properties["unique_id"];
    node.device_id = properties["device_id"];
    node.is_apu = is_known_apu(properties);
    node.gpu = {.minor = static_cast<std::uint32_t>(properties["drm_render_minor"]),
                .pci = pci,
                .model = model_of(pci_folder(pci, root), properties["gfx_target_version"]),
                .memory = memory_of(node.folder),
                .make = Make::kAmd};
    if (::access(fmt::format("{}/dev/dri/renderD{}", root, properties["drm_render_minor"]).c_str(), R_OK | W_OK) != 0)
      node.gpu.health = GpuHealth::kNoDevice;
    note_unified_memory(node, root);
    nodes.push_back(std::move(node));
  }
  return nodes;
}

std::string rocm_uuid(std::uint64_t id) { return id == 0 ? "" : fmt::format("GPU-{:016x}", id); }

// ROCm takes a UUID only if exactly one node has it. Otherwise it takes a node's place among those that it can open.
void name_for_rocm(std::vector<KfdNode>& nodes) {
  std::size_t place = 0;
  for (KfdNode& node : nodes) {
    if (!node.gpu.usable()) continue;
    const bool is_unique = node.unique_id != 0 && std::ranges::count(nodes, node.unique_id, &KfdNode::unique_id) == 1;
    node.gpu.rocm_name = is_unique ? rocm_uuid(node.unique_id) : std::to_string(place);
    ++place;
  }
}

// Histories keep these identities, so neither this nor the facts that go into it may change. The second hash spreads a
// difference in the last fact to the first digits, which are all that most tables show.
std::string made_up_identity(std::string_view facts) {
  return fmt::format("{}{:016x}", kMadeUpPrefix, stable_hash(std::to_string(stable_hash(facts))));
}

// Turns KFD's nodes into cards, and gives each an identity.
class AmdCardList {
 public:
  AmdCardList(std::string host, std::string root) : host_(std::move(host)), root_(std::move(root)) {}

  void add_whole(const KfdNode& node) {
    Gpu card = node.gpu;
    card.uuid = identity_of_card(node.unique_id, node);
    GpuUse use = use_of_card(card, root_);
    use.processes = processes_of(node, root_);
    add(std::move(card), std::move(use));
  }

  void add_partitioned(const std::vector<KfdNode>& partitions) {
    const KfdNode& first = partitions.front();
    const auto count_with = [&](std::uint64_t id) { return std::ranges::count(partitions, id, &KfdNode::unique_id); };
    // Where the partitions have ids of their own, only the PCI device gives the card's.
    const std::string own_id = sys::read_value(pci_folder(first.gpu.pci, root_) + "/unique_id");
    std::uint64_t card_id = to_number<std::uint64_t>(own_id, 16).value_or(0);
    if (count_with(first.unique_id) > 1 && first.unique_id != 0) card_id = first.unique_id;

    Gpu card = first.gpu;
    if (card_id == 0 && first.unique_id != 0) {
      card.uuid = made_up_identity("card of " + rocm_uuid(first.unique_id));
    } else {
      card.uuid = identity_of_card(card_id, first);
    }
    card.health = GpuHealth::kSplit;
    card.rocm_name.clear();
    card.memory = 0;
    for (const KfdNode& node : partitions) card.memory = card.memory.value_or(0) + node.gpu.memory.value_or(0);
    // The load, the power and the error counts are the whole card's, and no partition's own.
    GpuUse whole_use = use_of_card(card, root_);
    // A job on a partition keeps the card busy too, and must be charged for its memory only once.
    card.has_unified_memory = false;
    add(card, std::move(whole_use));

    for (std::size_t i = 0; i < partitions.size(); ++i) {
      const KfdNode& node = partitions[i];
      Gpu partition = node.gpu;
      partition.parent = card.uuid;
      if (node.unique_id != 0 && node.unique_id != card_id && count_with(node.unique_id) == 1) {
        partition.uuid = rocm_uuid(node.unique_id);
      } else if (!card.uuid.empty()) {
        partition.uuid = made_up_identity(fmt::format("partition {} of {} of {}", i, partitions.size(), card.uuid));
      }
      GpuUse use{.processes = processes_of(node, root_)};
      use.memory = memory_of_processes(use);
      add(std::move(partition), std::move(use));
    }
  }

  AmdCards take() && { return std::move(found_); }

 private:
  // It is empty for a discrete card with no id, which nothing would tell from another that later takes its slot.
  std::string identity_of_card(std::uint64_t id, const KfdNode& node) {
    if (id != 0 && std::ranges::count(found_.cards, rocm_uuid(id), &Gpu::uuid) == 0) return rocm_uuid(id);
    if (!node.is_apu) return "";
    // An APU stays with its host. Cloned hosts can share a machine id, and hosts of two domains a name, so both count.
    // Its PCI address does not, since that moves when other devices are added.
    return made_up_identity(fmt::format("apu {} of {} {} {:x}", nameless_apus_++,
                                        sys::read_value(root_ + "/etc/machine-id"), host_, node.device_id));
  }

  void add(Gpu gpu, GpuUse use) {
    if (gpu.uuid.empty() && gpu.usable()) gpu.health = GpuHealth::kUnidentified;
    if (!gpu.uuid.empty()) found_.use[gpu.uuid] = std::move(use);
    found_.cards.push_back(std::move(gpu));
  }

  std::string host_;
  std::string root_;
  AmdCards found_;
  std::size_t nameless_apus_ = 0;
};

}  // namespace

AmdCards amd_cards(const std::string& host, const std::string& root) {
  std::vector<KfdNode> nodes = read_kfd_nodes(root);
  name_for_rocm(nodes);
  const bool has_discrete = !std::ranges::all_of(nodes, &KfdNode::is_apu);
  // KFD lists the partitions of a card one after another.
  std::vector<std::vector<KfdNode>> nodes_by_card;
  for (KfdNode& node : nodes) {
    node.gpu.is_beside_discrete = node.is_apu && has_discrete;
    if (nodes_by_card.empty() || nodes_by_card.back().front().gpu.pci != node.gpu.pci) nodes_by_card.emplace_back();
    nodes_by_card.back().push_back(std::move(node));
  }
  AmdCardList list(host, root);
  for (const std::vector<KfdNode>& own : nodes_by_card) {
    if (own.size() == 1) {
      list.add_whole(own.front());
    } else {
      list.add_partitioned(own);
    }
  }
  AmdCards found = std::move(list).take();
  for (const std::vector<KfdNode>& own : nodes_by_card) found.links[own.front().gpu.pci] = links_of(own.front(), root);
  return found;
}

}  // namespace berth::gpu
