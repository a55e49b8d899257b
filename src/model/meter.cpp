#include "model/meter.h"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

// The card's own figure includes what the driver keeps for itself.
std::optional<Bytes> memory_held(const GpuUse& use) {
  if (!use.processes) return use.memory;
  Bytes held = 0;
  for (const GpuProcess& process : *use.processes) {
    if (!process.memory && !process.only_draws) return use.memory;
    held += process.only_draws ? 0 : process.memory.value_or(0);
  }
  // In a container, the list can be empty while the card works.
  return use.processes->empty() && use.utilisation > 0U ? use.memory : held;
}

}  // namespace

void Meter::add(const std::string& uuid, const GpuUse& use, Millis clock) {
  // After a longer gap, nobody was looking.
  constexpr std::int64_t kLongestGap = 600'000;
  auto card = std::ranges::find(cards_, uuid, &Card::uuid);
  if (card == cards_.end()) card = cards_.insert(card, {.uuid = uuid, .last_look = clock.count()});
  const std::int64_t gap = std::max<std::int64_t>(0, clock.count() - std::exchange(card->last_look, clock.count()));
  const std::int64_t interval = std::clamp<std::int64_t>(gap, 1, kLongestGap);

  if (use.utilisation) {
    card->busy += interval * *use.utilisation;
    card->loaded_for += interval;
  }
  const bool is_idle = use.utilisation == 0U;
  card->idle_for = std::exchange(card->was_idle, is_idle) && is_idle ? card->idle_for + interval : 0;
  card->peak_memory = std::max(card->peak_memory, memory_held(use));

  // The counter starts again when the driver is reloaded.
  const std::optional<std::uint64_t> before = std::exchange(card->last_counter, use.millijoules);
  if (gap > 0 && before && use.millijoules && *use.millijoules >= *before) {
    card->millijoules += *use.millijoules - *before;
    card->powered_for += gap;
  } else if (gap > 0 && use.milliwatts) {
    card->millijoules += *use.milliwatts * static_cast<std::uint64_t>(interval) / 1000;
    card->powered_for += interval;
  }
}

GpuUsage Meter::total(std::size_t cards, Seconds duration) const {
  GpuUsage usage;
  if (cards == 0 || cards_.size() != cards) return usage;
  double load = 0;
  double watts = 0;
  for (const Card& card : cards_) {
    load += static_cast<double>(card.busy) / static_cast<double>(std::max<std::int64_t>(1, card.loaded_for));
    watts += static_cast<double>(card.millijoules) / static_cast<double>(std::max<std::int64_t>(1, card.powered_for));
    usage.peak_memory = std::max(usage.peak_memory, card.peak_memory);
  }
  if (std::ranges::count(cards_, 0, &Card::loaded_for) == 0)
    usage.utilisation = static_cast<std::uint32_t>(std::lround(load / static_cast<double>(cards)));
  if (std::ranges::count(cards_, 0, &Card::powered_for) == 0)
    usage.joules = static_cast<std::uint64_t>(
        std::llround(watts * static_cast<double>(std::max<Seconds::rep>(duration.count(), 0))));
  return usage;
}

Seconds Meter::idle_time(const std::string& uuid) const {
  const auto card = std::ranges::find(cards_, uuid, &Card::uuid);
  return std::chrono::floor<Seconds>(Millis(card == cards_.end() ? 0 : card->idle_for));
}

}  // namespace berth
