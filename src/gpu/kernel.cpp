#include "gpu/kernel.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <map>
#include <set>

#include "sys/files.h"

namespace berth::gpu {
namespace {

constexpr std::string_view kDriverCards = "/proc/driver/nvidia/gpus";
constexpr std::string_view kPciDevices = "/sys/bus/pci/devices";

std::string node_path(std::uint32_t number, const std::string& root) {
  return fmt::format("{}/dev/nvidia{}", root, number);
}

Gpu driver_card(const std::string& pci, const std::string& root) {
  const std::string information = sys::read_value(fmt::format("{}{}/{}/information", root, kDriverCards, pci));
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view line : split(information, '\n'))
    values[trim(cut(line, ':').first)] = trim(cut(line, ':').second);

  Gpu card{.minor = to_number<std::uint32_t>(values["Device Minor"]), .pci = pci};
  // A card that has not started yet shows question marks for its UUID, or no UUID, and maybe the model "Unknown".
  if (values["GPU UUID"].find('?') == std::string_view::npos) card.uuid = values["GPU UUID"];
  if (values["Model"] != "Unknown") card.model = values["Model"];
  card.memory = memory_in_name(card.model);
  if (values["GPU Excluded"] == "Yes" || values["Blacklisted"] == "Yes") {
    card.health = GpuHealth::kExcluded;
  } else if (!card.minor || ::access(node_path(*card.minor, root).c_str(), R_OK | W_OK) != 0) {
    card.health = GpuHealth::kNoDevice;
  } else if (card.uuid.empty()) {
    card.health = GpuHealth::kUnidentified;
  }
  return card;
}

// NVIDIA's bridges, switches and sound functions have other classes.
bool is_nvidia_gpu(const std::string& device) {
  if (sys::read_value(device + "/vendor") != "0x10de") return false;
  const std::string kind = sys::read_value(device + "/class");
  return kind.starts_with("0x0300") || kind.starts_with("0x0302");
}

std::optional<dev_t> character_device(const std::string& path) {
  const auto status = sys::status_of(path);
  if (!status || !S_ISCHR(status->st_mode)) return std::nullopt;
  return status->st_rdev;
}

std::optional<dev_t> device_number(std::string_view major_text, std::optional<std::uint32_t> minor_number) {
  const auto major_number = to_number<std::uint32_t>(major_text);
  if (!major_number || !minor_number) return std::nullopt;
  return makedev(*major_number, *minor_number);
}

// That of the node, or else the one that it would be made with.
std::optional<dev_t> device_at(const std::string& path, std::string_view drivers, std::uint32_t number,
                               const std::string& root) {
  if (const std::optional<dev_t> device = character_device(root + path)) return device;
  const std::string registered = sys::read_value(root + "/proc/devices");
  for (const std::string_view line : split(registered, '\n')) {
    const auto [major_text, name] = cut(trim(line), ' ');
    if (is_among(name, drivers)) return device_number(major_text, number);
  }
  return std::nullopt;
}

std::vector<std::uint32_t> numbered(const std::string& folder, std::string_view prefix) {
  std::vector<std::uint32_t> numbers;
  for (const std::string& name : sys::list_folder(folder)) {
    if (const auto number =
            name.starts_with(prefix) ? to_number<std::uint32_t>(name.substr(prefix.size())) : std::nullopt)
      numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void add_capability(const std::string& folder, MigAccess& access) {
  const std::string text = sys::read_value(folder + "/access");
  for (const std::string_view line : split(text, '\n')) {
    const auto number = to_number<std::uint32_t>(trim(cut(line, ':').second));
    if (number && cut(line, ':').first == "DeviceFileMinor") access.minors.push_back(*number);
  }
}

std::optional<dev_t> drm_device(const std::string& folder, const std::string& name, const std::string& root) {
  if (const std::optional<dev_t> device = character_device(fmt::format("{}/dev/dri/{}", root, name))) return device;
  const std::string numbers = sys::read_value(fmt::format("{}/{}/dev", folder, name));
  return device_number(cut(numbers, ':').first, to_number<std::uint32_t>(cut(numbers, ':').second));
}

// The nodes in /dev/dri of a device in sysfs.
std::vector<dev_t> drm_devices(const std::string& device, const std::string& root) {
  const std::string folder = device + "/drm";
  std::vector<dev_t> devices;
  for (const std::string& name : sys::list_folder(folder)) {
    if (const std::optional<dev_t> number = drm_device(folder, name, root)) devices.push_back(*number);
  }
  return devices;
}

// amdgpu makes a platform device for each further partition that a card could have. Their nodes all lead into a card.
std::vector<dev_t> partition_devices(const std::string& root) {
  const std::string top = root + "/sys/devices/platform";
  std::vector<dev_t> devices;
  for (const std::string& name : sys::list_folder(top)) {
    if (name.starts_with("amdgpu_xcp")) append(devices, drm_devices(sys::resolve_path(top, name), root));
  }
  return devices;
}

}  // namespace

std::vector<Gpu> kernel_cards(const std::string& root) {
  std::vector<Gpu> cards;
  const Strings driven = sys::list_folder(root + std::string(kDriverCards));
  for (const std::string& pci : driven) cards.push_back(driver_card(pci, root));
  for (const std::string& pci : sys::list_folder(root + std::string(kPciDevices))) {
    if (std::ranges::count(driven, pci) == 0 && is_nvidia_gpu(fmt::format("{}{}/{}", root, kPciDevices, pci))) {
      cards.push_back({.pci = pci, .health = GpuHealth::kNoDriver});
    }
  }
  std::ranges::sort(cards, {}, &Gpu::pci);
  return cards;
}

std::vector<MigAccess> mig_accesses(std::uint32_t card_minor, const std::string& root) {
  const std::string top = fmt::format("{}/proc/driver/nvidia/capabilities/gpu{}/mig", root, card_minor);
  std::vector<MigAccess> accesses;
  for (const std::uint32_t outer : numbered(top, "gi")) {
    const std::string folder = fmt::format("{}/gi{}", top, outer);
    for (const std::uint32_t inner : numbered(folder, "ci")) {
      MigAccess& access = accesses.emplace_back(MigAccess{.gpu_instance = outer, .compute_instance = inner});
      add_capability(folder, access);
      add_capability(fmt::format("{}/ci{}", folder, inner), access);
    }
  }
  return accesses;
}

std::map<std::uint32_t, std::size_t> mig_instances(const std::string& root) {
  std::map<std::uint32_t, std::size_t> counts;
  for (const std::uint32_t card : numbered(root + "/proc/driver/nvidia/capabilities", "gpu")) {
    if (const std::size_t count = mig_accesses(card, root).size(); count > 0) counts[card] = count;
  }
  return counts;
}

std::vector<dev_t> devices_of(const Gpu& card, const std::string& root) {
  std::vector<dev_t> devices;
  const auto add = [&](std::string_view stem, std::string_view drivers, std::uint32_t number) {
    if (const std::optional<dev_t> device = device_at(fmt::format("{}{}", stem, number), drivers, number, root))
      devices.push_back(*device);
  };
  if (card.minor && card.make == Make::kNvidia) add("/dev/nvidia", "nvidia nvidia-frontend", *card.minor);
  if (card.minor && card.make == Make::kAmd) add("/dev/dri/renderD", "drm", *card.minor);
  for (const std::uint32_t number : card.capabilities) add("/dev/nvidia-caps/nvidia-cap", "nvidia-caps", number);
  // The nodes of a partitioned card's PCI device lead into the whole card, or into its first partition.
  if (!card.is_partition()) append(devices, drm_devices(fmt::format("{}{}/{}", root, kPciDevices, card.pci), root));
  return devices;
}

std::vector<dev_t> devices_outside(const std::vector<Gpu>& own, const std::vector<Gpu>& all, const std::string& root) {
  std::set<dev_t> devices;
  for (const Gpu& card : all) {
    for (const dev_t device : devices_of(card, root)) devices.insert(device);
  }
  if (std::ranges::count(all, Make::kAmd, &Gpu::make) > 0) {
    for (const dev_t device : partition_devices(root)) devices.insert(device);
  }
  // An instance shares its card's node with the others.
  for (const Gpu& card : own) {
    for (const dev_t device : devices_of(card, root)) devices.erase(device);
  }
  return {devices.begin(), devices.end()};
}

}  // namespace berth::gpu
