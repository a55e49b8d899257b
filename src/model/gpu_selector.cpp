#include "model/gpu_selector.h"

namespace berth {

bool GpuSelector::matches(const Gpu& gpu) const {
  return (lower(gpu.uuid).starts_with(uuid_prefix) || lower(gpu.parent).starts_with(uuid_prefix)) &&
         (pci.empty() || pci == gpu.pci) && (!minor || minor == gpu.minor) && (!index || index == gpu.index) &&
         (host.empty() || host == gpu.host);
}

bool GpuSelector::names_part(const Gpu& gpu) const {
  return !gpu.parent.empty() && !lower(gpu.parent).starts_with(uuid_prefix) && matches(gpu);
}

Result<GpuSelector> parse_gpu_selector(std::string_view text) {
  constexpr std::string_view kNode = "/dev/nvidia";
  // Anything longer that is all digits is the start of a UUID.
  constexpr std::size_t kLongestIndex = 3;
  const std::string plain = lower(text);
  if (text.size() <= kLongestIndex && is_digits(text)) return GpuSelector{.index = to_number<std::uint32_t>(text)};
  if (text.starts_with(kNode)) {
    if (const auto minor = to_number<std::uint32_t>(text.substr(kNode.size()))) return GpuSelector{.minor = minor};
  }
  if (const std::optional<std::string> pci = normalise_pci(text)) return GpuSelector{.pci = *pci};
  if (const auto [host, number] = cut(text, ':'); !host.empty()) {
    if (const auto index = to_number<std::uint32_t>(number))
      return GpuSelector{.index = index, .host = std::string(host)};
  }
  if (plain.starts_with("gpu-") || plain.starts_with("mig-") || plain.starts_with(lower(kMadeUpPrefix)))
    return GpuSelector{.uuid_prefix = plain};
  if (!plain.empty() && plain.find_first_not_of("0123456789abcdef-") == std::string::npos) {
    return GpuSelector{.uuid_prefix = "gpu-" + plain};
  }
  return bad_input("{} does not name a GPU", quote(text))
      .help("give a UUID or its start (GPU-9192cec0), a PCI address, /dev/nvidiaN, INDEX or HOST:INDEX");
}

}  // namespace berth
