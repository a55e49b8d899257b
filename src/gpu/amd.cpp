#include "gpu/amd.h"

#include <unistd.h>

#include <algorithm>

#include "sys/files.h"

namespace berth::gpu {
namespace {

using Properties = std::map<std::string, std::uint64_t, std::less<>>;

Properties properties_in(const std::string& folder) {
  Properties properties;
  const std::string text = sys::read_value(folder + "/properties");
  for (const std::string_view line : split(text, '\n'))
    properties[std::string(cut(line, ' ').first)] = to_number<std::uint64_t>(cut(line, ' ').second).value_or(0);
  return properties;
}

std::string pci_of(Properties& node) {
  const std::uint64_t location = node["location_id"];
  // The low bits number the partitions of one card.
  return fmt::format("{:04x}:{:02x}:{:02x}.0", node["domain"], (location >> 8U) & 0xffU, (location >> 3U) & 0x1fU);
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

GpuUse use_of(const std::string& kfd, const std::string& id, const std::string& device) {
  GpuUse use{.utilisation = to_number<std::uint32_t>(sys::read_value(device + "/gpu_busy_percent")),
             .memory = to_number<Bytes>(sys::read_value(device + "/mem_info_vram_used"))};
  read_sensors(device, use);
  if (!sys::exists(kfd + "/proc")) return use;
  std::vector<GpuProcess>& processes = use.processes.emplace();
  for (const std::string& pid : sys::list_folder(kfd + "/proc")) {
    // A process has such a file for every card that it could use.
    const auto held = to_number<Bytes>(sys::read_value(fmt::format("{}/proc/{}/vram_{}", kfd, pid, id)));
    if (held > 0U) processes.push_back({.pid = to_number<std::int32_t>(pid).value_or(0), .memory = held});
  }
  return use;
}

Strings links_of(const std::string& folder, const std::string& nodes) {
  constexpr std::uint64_t kXgmi = 11;
  Strings links;
  for (const std::string& name : sys::list_folder(folder + "/io_links")) {
    Properties link = properties_in(fmt::format("{}/io_links/{}", folder, name));
    Properties far_end = properties_in(fmt::format("{}/{}", nodes, link["node_to"]));
    if (link["type"] == kXgmi) links.push_back(pci_of(far_end));
  }
  return links;
}

}  // namespace

AmdCards amd_cards(const std::string& root) {
  const std::string kfd = root + "/sys/devices/virtual/kfd/kfd";
  const std::string nodes = kfd + "/topology/nodes";
  Strings names = sys::list_folder(nodes);
  std::ranges::sort(names, {}, [](const std::string& name) { return to_number<int>(name); });
  AmdCards found;
  for (const std::string& name : names) {
    const std::string folder = sys::resolve_path(nodes, name);
    // It is 0 for a CPU, and cannot be read for a card that a cgroup denies.
    const std::string id = sys::read_value(folder + "/gpu_id");
    if (id.empty() || id == "0") continue;
    Properties node = properties_in(folder);
    const std::string device = fmt::format("{}/sys/bus/pci/devices/{}", root, pci_of(node));
    Gpu card{.minor = static_cast<std::uint32_t>(node["drm_render_minor"]),
             .pci = pci_of(node),
             .model = model_of(device, node["gfx_target_version"]),
             .memory = memory_of(folder),
             .make = Make::kAmd};
    // The partitions of a card may all give its id, and ROCm could not be told which is meant.
    const std::string uuid = fmt::format("GPU-{:016x}", node["unique_id"]);
    if (node["unique_id"] != 0 && std::ranges::count(found.cards, uuid, &Gpu::uuid) == 0) card.uuid = uuid;
    if (card.uuid.empty()) card.health = GpuHealth::kUnidentified;
    if (::access(fmt::format("{}/dev/dri/renderD{}", root, node["drm_render_minor"]).c_str(), R_OK | W_OK) != 0)
      card.health = GpuHealth::kNoDevice;
    found.links[card.pci] = links_of(folder, nodes);
    found.use[card.uuid] = use_of(kfd, id, device);
    found.cards.push_back(std::move(card));
  }
  return found;
}

}  // namespace berth::gpu
