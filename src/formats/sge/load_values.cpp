#include "formats/sge/load_values.h"

#include <algorithm>

namespace berth::formats::sge {
namespace {

std::string job_on(const GpuStatus& status) {
  const Occupancy occupancy = status.occupancy();
  if (occupancy == Occupancy::kOtherQueue || occupancy == Occupancy::kInUse) return "other";
  return status.job;
}

std::string number_or_dash(std::optional<std::uint64_t> number) { return number ? std::to_string(*number) : "-"; }

// Index, minor, PCI address, UUID, MiB, health, holder and for AMD's cards the make, in characters that qconf leaves
// alone. The older form of a MIG instance's UUID has slashes, which become colons.
std::string card_text(const GpuStatus& status) {
  const Gpu& card = status.gpu;
  std::string uuid = card.uuid;
  std::ranges::replace(uuid, '/', ':');
  return shorten(fmt::format("{}/{}/{}/{}/{}/{}/{}{}", number_or_dash(card.index), number_or_dash(card.minor), card.pci,
                             uuid, number_or_dash(card.memory ? std::optional(*card.memory / kMiB) : std::nullopt),
                             static_cast<int>(card.health), job_on(status), card.make == Make::kAmd ? "/amd" : ""),
                 120);
}

std::optional<GpuStatus> card_from(std::string_view text) {
  const std::vector<std::string_view> fields = split(text, '/');
  if (fields.size() < 7) return std::nullopt;
  GpuStatus status{.gpu = {.uuid = std::string(fields[3]),
                           .index = to_number<std::uint32_t>(fields[0]),
                           .minor = to_number<std::uint32_t>(fields[1]),
                           .pci = std::string(fields[2]),
                           .health = static_cast<GpuHealth>(to_number<std::uint8_t>(fields[5]).value_or(0))}};
  std::ranges::replace(status.gpu.uuid, ':', '/');
  if (fields.size() > 7 && fields[7] == "amd") status.gpu.make = Make::kAmd;
  if (const auto mebibytes = to_number<std::uint32_t>(fields[4])) status.gpu.memory = *mebibytes * kMiB;
  (fields[6] == "other" ? status.user : status.job) = fields[6];
  return status;
}

}  // namespace

std::string cards_value_name(std::size_t position) {
  return position == 0 ? "berth_cards" : fmt::format("berth_cards{}", position + 1);
}

std::string model_word(std::string_view model) {
  std::string plain = lower(model);
  std::ranges::replace_if(plain, [](char c) { return !is_name_character(c); }, ' ');
  const std::vector<std::string_view> parts = words(plain);
  return join({parts.begin(), parts.end()}, "_");
}

Values load_values_of(const std::vector<GpuStatus>& cards) {
  Values values = {{cards_value_name(0), "none"}};
  std::set<std::string> models;
  std::set<Bytes> sizes;
  for (std::size_t i = 0; i < cards.size(); ++i) {
    std::string& value = values[cards_value_name(i / kCardsInValue)];
    if (i == 0) value.clear();
    value += (value.empty() ? "" : "+") + card_text(cards[i]);
    if (!cards[i].gpu.usable()) continue;
    models.insert(model_word(cards[i].gpu.model));
    sizes.insert(nominal_memory(cards[i].gpu).value_or(0));
  }
  values[std::string(kModelValue)] = models.size() == 1 && !models.begin()->empty() ? *models.begin() : "mixed";
  values[std::string(kMemoryValue)] = fmt::format("{}M", sizes.empty() ? 0 : *sizes.begin() / kMiB);
  return values;
}

std::vector<GpuStatus> cards_in(const ListedHost& host) {
  std::vector<GpuStatus> cards;
  const auto model = host.resources.find(kModelValue);
  for (std::size_t i = 0; host.resources.contains(cards_value_name(i)); ++i) {
    for (const std::string_view text : split(host.resources.at(cards_value_name(i)), '+')) {
      std::optional<GpuStatus> status = card_from(text);
      if (!status) continue;
      status->gpu.host = host.name;
      if (model != host.resources.end() && model->second != "mixed") status->gpu.model = model->second;
      if (!host.trouble.empty()) status->gpu.health = GpuHealth::kNodeDown;
      cards.push_back(*std::move(status));
    }
  }
  return cards;
}

}  // namespace berth::formats::sge
