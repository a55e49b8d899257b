#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/size.h"
#include "model/request.h"
#include "sched/booking.h"
#include "sched/fit.h"

namespace berth::sched {

// What is left of a node, and which of it a job should get.

struct Room {
  // A card that nobody is on.
  static constexpr Bytes kWhole = UINT64_MAX;

  // By position in Node::cards: kWhole, or what jobs that share the card have left of it, or 0.
  std::vector<Bytes> cards;
  std::uint32_t cpus = 0;
  Bytes memory = 0;

  // Takes away as much of the booking as there is.
  void take(const Booking& booking, const Node& node);
  void narrow_to(const Room& other);
  [[nodiscard]] bool has_card_for(std::size_t position, const Resources& request) const {
    return cards[position] >= (request.gpu_share > 0 ? request.gpu_share : kWhole);
  }
};

Room idle_room(const Node& node);

// Positions in ascending order, or nothing if the request does not fit. Of the sets that would do, it takes the one:
//
//   1. whose worst-connected pair is best, and then whose pairs are best in sum;
//   2. that opens the fewest further cards to sharing, and then has the least memory to spare;
//   3. that has the fewest cards which are whole in `spare`, if that is given;
//   4. that cuts the fewest connections to the free cards that remain.
//
// Every set is tried where there are at most 20,000, which covers 16 cards. Beyond that, one is grown from each card.
std::optional<std::vector<std::size_t>> place(const Resources& request, const Candidates& candidates, const Room& room,
                                              const Node& node, const Room* spare = nullptr);
bool has_room(const Resources& request, const Candidates& candidates, const Room& room, const Node& node);

}  // namespace berth::sched
