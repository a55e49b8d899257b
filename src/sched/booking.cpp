#include "sched/booking.h"

#include <algorithm>

namespace berth::sched {

Grant grant_for(const Resources& request, std::vector<Gpu> cards) {
  Grant grant{.cpus = request.counted_cpus(), .memory = request.memory};
  for (Gpu& card : cards) {
    grant.cards.push_back(
        {.gpu = std::move(card), .share = request.gpu_share, .unified_memory = unified_memory_per_card(request)});
  }
  return grant;
}

Booking booking_for(const Resources& request, const std::vector<std::size_t>& positions, const Node& node) {
  Booking booking{.cpus = request.counted_cpus(), .memory = request.memory};
  for (const std::size_t position : positions) {
    booking.cards.push_back({.position = position, .share = request.gpu_share});
    booking.gpus += part_of(node.cards[position], request.gpu_share);
    if (node.cards[position].has_unified_memory) booking.memory += unified_memory_per_card(request);
  }
  return booking;
}

Booking booking_of(const Grant& grant, const Node& node) {
  Booking booking{.cpus = grant.cpus, .memory = grant.memory};
  for (const Grant::Card& card : grant.cards) booking.gpus += card.part();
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

double least_gpus(const Resources& request, const Node& node) {
  if (request.gpu_share == 0) return request.gpus;
  double least = 1;
  for (const std::size_t card : candidates_for(request, node))
    least = std::min(least, part_of(node.cards[card], request.gpu_share));
  return request.gpus * least;
}

double rate_of(double gpus, std::uint32_t cpus, const Node& node) {
  return gpus > 0 ? gpus : static_cast<double>(cpus) / std::max(1U, node.cpus);
}

}  // namespace berth::sched
