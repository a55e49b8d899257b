#include "gpu/inventory.h"

#include <algorithm>

#include "model/status.h"
#include "sys/host.h"

namespace berth::gpu {
namespace {

bool is_same_card(const Gpu& a, const Gpu& b) {
  return (!a.pci.empty() && a.pci == b.pci) || (!a.uuid.empty() && a.uuid == b.uuid);
}

bool nvml_should_list(const Gpu& card) { return card.usable() || card.health == GpuHealth::kUnidentified; }

void complete_from(const Gpu& nvml, Gpu& card) {
  if (!nvml.uuid.empty()) card.uuid = nvml.uuid;
  if (!nvml.pci.empty()) card.pci = nvml.pci;
  if (!nvml.model.empty()) card.model = nvml.model;
  if (nvml.minor) card.minor = nvml.minor;
  if (nvml.memory) card.memory = nvml.memory;
  if (!card.memory) card.memory = memory_in_name(card.model);
  card.health = nvml.usable() && card.uuid.empty() ? GpuHealth::kUnidentified : nvml.health;
}

// Where in `cards` each of NVML's is. One that NVML could not even name is known by its place in PCI order, provided
// that both list as many.
std::vector<std::optional<std::size_t>> match(const std::vector<Gpu>& cards, const NvmlReport& nvml) {
  std::vector<std::size_t> expected;
  for (std::size_t i = 0; i < cards.size(); ++i) {
    if (nvml_should_list(cards[i])) expected.push_back(i);
  }
  std::vector<std::optional<std::size_t>> places;
  for (const Gpu& reported : nvml.cards) {
    const auto same = std::ranges::find_if(cards, [&](const Gpu& card) { return is_same_card(reported, card); });
    const bool nameless = reported.pci.empty() && reported.uuid.empty();
    std::optional<std::size_t> place;
    if (same != cards.end()) place = static_cast<std::size_t>(same - cards.begin());
    if (nameless && nvml.count == expected.size() && places.size() < expected.size()) place = expected[places.size()];
    places.push_back(place);
  }
  return places;
}

}  // namespace

std::string_view to_string(Discovery discovery) {
  switch (discovery) {
    case Discovery::kNvml: return "nvml";
    case Discovery::kProcfs: return "procfs";
    case Discovery::kSysfs: return "sysfs";
    case Discovery::kSimulated: return kSimulatedDiscovery;
  }
  return "";
}

Inventory combine(std::vector<Gpu> kernel, const NvmlReport& nvml, const std::string& host) {
  Inventory inventory{.cards = std::move(kernel), .discovery = nvml.count ? Discovery::kNvml : Discovery::kProcfs};
  std::vector<Gpu>& cards = inventory.cards;
  const bool driver_lists_cards =
      std::ranges::any_of(cards, [](const Gpu& card) { return card.health != GpuHealth::kNoDriver; });
  const std::vector<std::optional<std::size_t>> places = match(cards, nvml);

  // CUDA will not find a card that a working NVML does not.
  for (std::size_t i = 0; nvml.complete() && i < cards.size(); ++i) {
    if (nvml_should_list(cards[i]) && std::ranges::count(places, std::optional(i)) == 0)
      cards[i].health = GpuHealth::kLost;
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Gpu& reported = nvml.cards[i];
    if (const std::optional<std::size_t> place = places[i]) {
      complete_from(reported, cards[*place]);
    } else if (!driver_lists_cards || !reported.uuid.empty()) {
      complete_from(reported, cards.emplace_back());
    }
  }
  // Without the driver's list, cards that have no address are already where NVML's PCI order put them.
  if (std::ranges::none_of(cards, &std::string::empty, &Gpu::pci)) std::ranges::sort(cards, {}, &Gpu::pci);

  std::uint32_t next_index = 0;
  for (Gpu& card : cards) {
    card.host = host;
    // Only the model can tell. NVML gives no size for such a GPU, but nor does it for a discrete one that it cannot
    // ask.
    card.has_unified_memory = is_unified_model(card.model);
    if (card.has_unified_memory && !card.memory) card.memory = sys::memory_size();
    if (card.health != GpuHealth::kNoDriver && card.health != GpuHealth::kExcluded) card.index = next_index++;
  }
  if (!nvml.problem.empty() && !cards.empty()) inventory.warning = fmt::format("NVML failed: {}", nvml.problem);
  return inventory;
}

Strings cuda_names(const std::vector<Gpu>& chosen, const std::vector<Gpu>& all, bool confined) {
  // CUDA numbers the cards that it can open. Once one is out of order it may or may not count, so only UUIDs are sure.
  const bool indices_hold = std::ranges::all_of(all, [](const Gpu& card) {
    return card.usable() || card.health == GpuHealth::kDrained || card.simulated || !card.index ||
           card.make == Make::kAmd;
  });
  Strings names;
  for (const Gpu& card : chosen) {
    if (card.is_mig_instance()) {
      names.push_back(card.uuid);
    } else if (confined) {
      names.push_back(std::to_string(names.size()));
    } else if (card.make == Make::kAmd) {
      names.push_back(card.rocm_name);
    } else {
      names.push_back(indices_hold && card.index ? std::to_string(*card.index) : card.uuid);
    }
  }
  return names;
}

Strings lasting_names(const std::vector<Gpu>& chosen) {
  Strings names;
  for (const Gpu& card : chosen) {
    const bool is_known_by_uuid = card.make == Make::kNvidia || card.rocm_name == card.uuid;
    names.push_back(is_known_by_uuid ? card.uuid : std::to_string(names.size()));
  }
  return names;
}

}  // namespace berth::gpu
