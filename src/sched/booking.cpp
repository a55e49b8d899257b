#include "sched/booking.h"

#include <algorithm>

namespace berth::sched {
namespace {

bool overlaps(const Gpu& granted, const Gpu& present) {
  if (present.uuid.empty()) return false;
  return granted.uuid == present.uuid || granted.uuid == present.parent || granted.parent == present.uuid;
}

}  // namespace

Grant grant_for(const Resources& request, std::vector<Gpu> cards) {
  Grant grant{.cpus = request.counted_cpus(), .memory = request.memory};
  for (Gpu& card : cards) {
    grant.cards.push_back(
        {.gpu = std::move(card), .share = request.gpu_share, .unified_memory = unified_memory_per_card(request)});
  }
  return grant;
}

Booking booking_for(const Resources& request, const std::vector<std::size_t>& positions, const Node& node) {
  Booking booking{.gpus = request.gpus, .cpus = request.counted_cpus(), .memory = request.memory};
  for (const std::size_t position : positions) {
    booking.cards.push_back({.position = position, .share = request.gpu_share});
    if (node.cards[position].has_unified_memory) booking.memory += unified_memory_per_card(request);
  }
  return booking;
}

Booking booking_of(const Grant& grant, const Node& node) {
  Booking booking{.gpus = static_cast<std::uint32_t>(grant.cards.size()), .cpus = grant.cpus, .memory = grant.memory};
  for (std::size_t position = 0; position < node.cards.size(); ++position) {
    const Gpu& present = node.cards[position];
    const auto granted =
        std::ranges::find_if(grant.cards, [&](const Grant::Card& card) { return overlaps(card.gpu, present); });
    if (granted == grant.cards.end()) continue;
    booking.cards.push_back({.position = position, .share = granted->share});
    if (present.has_unified_memory) booking.memory += granted->unified_memory;
  }
  return booking;
}

}  // namespace berth::sched
