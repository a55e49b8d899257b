// A grant as the scheduler counts it against one node.
//
// A grant names cards by UUID and lasts as long as its task. A booking names them by their positions in Node::cards, so
// it is made again for each pass: cards come, go and are renumbered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/size.h"
#include "model/gpu.h"
#include "model/grant.h"
#include "model/request.h"
#include "sched/fit.h"

namespace berth::sched {

struct Booking {
  struct Card {
    std::size_t position = 0;
    Bytes share = 0;  // It is 0 for the whole card.
  };

  std::vector<Card> cards;
  // What counts against its owner's max_gpus. A share counts as its part, and cards that have since gone count too.
  double gpus = 0;
  std::uint32_t cpus = 0;
  Bytes memory = 0;  // Of the host, including what cards with unified memory take of it.
};

// What a task with that request holds when it is given these cards.
Grant grant_for(const Resources& request, std::vector<Gpu> cards);
// The same as booking_of(grant_for(...)), for cards that the node has now.
Booking booking_for(const Resources& request, const std::vector<std::size_t>& positions, const Node& node);
// A card that has been split or joined since the grant is booked in its new form.
Booking booking_of(const Grant& grant, const Node& node);

// The least that a task with this request can count for against its owner's max_gpus.
double least_gpus(const Resources& request, const Node& node);
// The rate at which a task uses up its owner's fair share, in cards. For one without any, all the CPUs together are
// one.
double rate_of(double gpus, std::uint32_t cpus, const Node& node);

}  // namespace berth::sched
