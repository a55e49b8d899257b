#include "gpu/kernel.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <map>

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

std::optional<dev_t> main_device(std::uint32_t number, const std::string& root) {
  if (const std::optional<dev_t> device = character_device(node_path(number, root))) return device;
  const std::string registered = sys::read_value(root + "/proc/devices");
  for (const std::string_view line : split(registered, '\n')) {
    const auto [major_text, name] = cut(trim(line), ' ');
    if (name == "nvidia" || name == "nvidia-frontend") return device_number(major_text, number);
  }
  return std::nullopt;
}

std::optional<dev_t> drm_device(const std::string& folder, const std::string& name, const std::string& root) {
  if (const std::optional<dev_t> device = character_device(fmt::format("{}/dev/dri/{}", root, name))) return device;
  const std::string numbers = sys::read_value(fmt::format("{}/{}/dev", folder, name));
  return device_number(cut(numbers, ':').first, to_number<std::uint32_t>(cut(numbers, ':').second));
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

std::map<std::uint32_t, std::size_t> mig_instances(const std::string& root) {
  const std::string top = root + "/proc/driver/nvidia/capabilities";
  std::map<std::uint32_t, std::size_t> counts;
  for (const std::string& card : sys::list_folder(top)) {
    const auto minor_number = card.starts_with("gpu") ? to_number<std::uint32_t>(card.substr(3)) : std::nullopt;
    if (!minor_number) continue;
    for (const std::string& instance : sys::list_folder(fmt::format("{}/{}/mig", top, card))) {
      for (const std::string& name : sys::list_folder(fmt::format("{}/{}/mig/{}", top, card, instance))) {
        if (name.starts_with("ci")) ++counts[*minor_number];
      }
    }
  }
  return counts;
}

std::vector<dev_t> devices_of(const Gpu& card, const std::string& root) {
  std::vector<dev_t> devices;
  if (const std::optional<dev_t> device = card.minor ? main_device(*card.minor, root) : std::nullopt)
    devices.push_back(*device);
  const std::string folder = fmt::format("{}{}/{}/drm", root, kPciDevices, card.pci);
  for (const std::string& name : sys::list_folder(folder)) {
    if (const std::optional<dev_t> device = drm_device(folder, name, root)) devices.push_back(*device);
  }
  return devices;
}

std::vector<dev_t> devices_outside(const std::vector<Gpu>& own, const std::vector<Gpu>& all, const std::string& root) {
  std::vector<dev_t> denied;
  for (const Gpu& other : all) {
    if (other.uuid.empty() || std::ranges::count(own, other.uuid, &Gpu::uuid) == 0)
      append(denied, devices_of(other, root));
  }
  return denied;
}

}  // namespace berth::gpu
