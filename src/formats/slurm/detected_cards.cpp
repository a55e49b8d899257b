#include "formats/slurm/detected_cards.h"

#include <utility>

namespace berth::formats::slurm {
namespace {

constexpr std::string_view kSlurmdStart = "slurmd version ";
// slurmd detects the cards just before it says that it has started. What is older may be from before a reboot.
constexpr Seconds kLongestDetection{120};

// The value in "debug2: gpu/nvml: _get_system_gpu_list_nvml:     UUID: VALUE". "MIG UUID" is another label.
std::optional<std::string_view> labelled_value(std::string_view message, std::string_view label) {
  const std::size_t at = message.find(label);
  if (at == std::string_view::npos || !trim(message.substr(0, at)).ends_with(':')) return std::nullopt;
  return trim(message.substr(at + label.size()));
}

}  // namespace

bool DetectedCards::is_about_cards(std::string_view message) {
  return message.starts_with(kSlurmdStart) ||
         (message.starts_with("debug2:") && contains_any(message, "Name: UUID: ID: number):"));
}

void DetectedCards::read(std::string_view message, Time time) {
  if (message.starts_with(kSlurmdStart)) {
    std::erase_if(sightings_, [&](const auto& each) {
      return each.second.time > time || time - each.second.time > kLongestDetection || each.second.is_claimed;
    });
    for (auto& [minor, sighting] : sightings_) sighting.is_claimed = true;
    partial_ = {};
    return;
  }
  // Each card's lines start with its name. The nvidia plugin ends them with the UUID, and the others with the file.
  const bool uuid_comes_last = contains(message, "gpu/nvidia:");
  const auto uuid = labelled_value(message, " UUID:");
  const auto file = labelled_value(message, " Device File (minor number):");
  if (labelled_value(message, " Name:") || (uuid_comes_last ? file : uuid)) partial_ = {};
  if (uuid && uuid->starts_with("GPU-")) partial_.uuid = *uuid;
  if (const auto pci = normalise_pci(labelled_value(message, " PCI Bus ID:").value_or(""))) partial_.pci = *pci;
  constexpr std::string_view kNode = "/dev/nvidia";
  if (file && file->starts_with(kNode)) partial_.minor = to_number<std::uint32_t>(file->substr(kNode.size()));
  if (!(uuid_comes_last ? uuid : file)) return;
  const Gpu card = std::exchange(partial_, {});
  if (!card.minor) return;
  std::erase_if(sightings_, [&](const auto& each) { return !card.uuid.empty() && each.second.card.uuid == card.uuid; });
  sightings_[*card.minor] = {.card = card, .time = time};
}

Gpu DetectedCards::card(std::uint32_t minor, Time time) const {
  const auto found = sightings_.find(minor);
  // Files that are given out of order put a later detection before an earlier job.
  if (found == sightings_.end() || found->second.time > time) return {.minor = minor};
  return found->second.card;
}

}  // namespace berth::formats::slurm
