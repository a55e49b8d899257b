#include "formats/slurm/indices.h"

#include <set>

#include "base/host_list.h"

namespace berth::formats::slurm {
namespace {

std::optional<std::uint32_t> minor_of_file(std::string_view file) {
  constexpr std::string_view kStem = "/dev/nvidia";
  return file.starts_with(kStem) ? to_number<std::uint32_t>(file.substr(kStem.size())) : std::nullopt;
}

// Of a MIG instance, the parent.
std::optional<std::uint32_t> minor_of_card(const Card& card, const NodeHardware& hardware) {
  const Strings files = card.record->is_one_device() ? Strings(card.record->files) : Strings{std::string(card.file)};
  for (const std::string& file : files) {
    if (const auto minor = minor_of_file(file)) return minor;
  }
  for (const Gpu& own : hardware.cards) {
    if (own.minor && std::ranges::count(files, own.device_file()) > 0) return own.minor;
  }
  return std::nullopt;
}

// The instance whose capability nodes the record lists, if there is just one.
const Gpu* instance_of_card(const Card& card, const NodeHardware& hardware) {
  const auto is_listed = [&](const Gpu& instance) {
    return !instance.capabilities.empty() && std::ranges::all_of(instance.capabilities, [&](std::uint32_t number) {
      return std::ranges::count(card.record->files, fmt::format("/dev/nvidia-caps/nvidia-cap{}", number)) > 0;
    });
  };
  if (!card.record->is_one_device() || std::ranges::count_if(hardware.instances, is_listed) != 1) return nullptr;
  return &*std::ranges::find_if(hardware.instances, is_listed);
}

IndexedCards listed_cards(const NodeCards& listed, const NodeHardware& hardware) {
  if (!listed.missing.empty()) return {.doubt = "gres.conf gives the node fewer GPUs than slurm.conf"};
  IndexedCards result;
  for (const Card& card : listed.cards) {
    const std::optional<std::uint32_t> minor = minor_of_card(card, hardware);
    const auto found = std::ranges::find(hardware.cards, minor, &Gpu::minor);
    const bool is_known = minor && found != hardware.cards.end();
    result.cards.push_back(is_known ? *found : Gpu{.minor = minor});
    if (const Gpu* const instance = instance_of_card(card, hardware)) result.cards.back() = *instance;
    if (minor) result.minors.insert(*minor);
    if (!is_known) result.doubt = fmt::format("the driver has no card for {}", card.file);
    result.has_mig = result.has_mig || contains(card.record->file->value, "nvidia-cap");
  }
  return result;
}

Make make_detected_by(std::string_view method, const NodeHardware& hardware) {
  const bool has_nvidia = std::ranges::count(hardware.cards, Make::kNvidia, &Gpu::make) > 0;
  return method == "rsmi" || (method == "full" && !has_nvidia) ? Make::kAmd : Make::kNvidia;
}

// Slurm sorts what it detects by device file, and then by the position of each card's -1 in its Links. NVML always
// gives links, in PCI order, and AutoDetect=nvidia never does. For another method, such as "full", which takes the
// first that works, the two orders must agree.
IndexedCards detected_cards(std::uint64_t declared, const NodeCards& listed, std::string_view method,
                            const NodeHardware& hardware) {
  std::set<std::optional<std::uint32_t>> chosen;
  for (const Card& card : listed.cards) chosen.insert(minor_of_card(card, hardware));
  IndexedCards result;
  for (const Gpu& card : hardware.cards) {
    if (!card.minor || card.make != make_detected_by(method, hardware) ||
        (listed.missing.empty() && !chosen.contains(card.minor)))
      continue;
    // AutoDetect=nvidia does not see MIG instances.
    const auto instances = method == "nvidia" ? hardware.mig_instances.end() : hardware.mig_instances.find(*card.minor);
    result.has_mig = result.has_mig || instances != hardware.mig_instances.end();
    result.minors.insert(*card.minor);
    result.cards.insert(result.cards.end(), instances == hardware.mig_instances.end() ? 1 : instances->second, card);
  }
  if (result.cards.size() != declared)
    return {.doubt = fmt::format("AutoDetect chose {} of the {} that the driver has", count_of(declared, "GPU"),
                                 result.cards.size())};
  if (method == "nvidia") std::ranges::sort(result.cards, {}, &Gpu::minor);
  if (method != "nvml" && !std::ranges::is_sorted(result.cards, {}, &Gpu::minor)) {
    result.cards.clear();
    result.doubt = fmt::format("AutoDetect={} may order these cards by device file or by PCI address", method);
  }
  return result;
}

// `method` is empty without AutoDetect.
IndexedCards index_by_method(const std::vector<Gres>& declared, const GresRecords& records, std::string_view method,
                             const NodeHardware& hardware) {
  const std::uint64_t count = std::min<std::uint64_t>(count_gres(declared, "gpu"), 1024);
  const NodeCards listed = match_cards(declared, records);
  IndexedCards result =
      method.empty() ? listed_cards(listed, hardware) : detected_cards(count, listed, method, hardware);
  result.cards.resize(count);
  for (std::uint32_t index = 0; index < count; ++index) result.cards[index].slurm_index = index;
  return result;
}

}  // namespace

IndexedCards index_cards(const std::vector<Gres>& declared, const GresRecords& records, const NodeHardware& hardware) {
  return index_by_method(declared, records, lower(value_of(autodetect_of(records))), hardware);
}

IndexedCards index_cards_of_dynamic_node(std::vector<Gres> declared, const GresRecords& records,
                                         const NodeHardware& hardware) {
  std::string method = lower(value_of(autodetect_of(records)));
  if (method.empty() && std::ranges::count(records, "gpu", &GresRecord::name) == 0) method = "full";
  if (!method.empty() && count_gres(declared, "gpu") == 0) {
    Gres& detected = declared.emplace_back(Gres{.name = "gpu", .count = 0});
    for (const Gpu& card : hardware.cards) {
      const auto instances = hardware.mig_instances.find(card.minor.value_or(UINT32_MAX));
      const bool is_split = method != "nvidia" && instances != hardware.mig_instances.end();
      if (card.minor && card.make == make_detected_by(method, hardware))
        detected.count += is_split ? instances->second : 1;
    }
  }
  return index_by_method(declared, records, method, hardware);
}

std::optional<std::vector<std::uint32_t>> parse_indices(std::string_view text) {
  std::vector<std::uint32_t> indices;
  const Result<Strings> numbers = text.empty() ? Strings() : expand_host_list(fmt::format("[{}]", text), 1024);
  if (!numbers) return std::nullopt;
  for (const std::string& number : *numbers) {
    const auto index = to_number<std::uint32_t>(number);
    if (!index) return std::nullopt;
    indices.push_back(*index);
  }
  return indices;
}

}  // namespace berth::formats::slurm
