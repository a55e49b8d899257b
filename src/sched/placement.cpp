#include "sched/placement.h"

#include <algorithm>
#include <numeric>

namespace berth::sched {
namespace {

using Positions = std::vector<std::size_t>;

// Lower is better, member by member.
struct Cost {
  std::int64_t worst_pair = 0;
  std::int64_t all_pairs = 0;
  std::uint32_t opened = 0;
  Bytes memory = 0;
  std::uint32_t spared = 0;
  std::int64_t cut = 0;
  auto operator<=>(const Cost&) const = default;
};

class Chooser {
 public:
  Chooser(const Resources& request, const Candidates& candidates, const Room& room, const Node& node, const Room* spare)
      : closeness_(node.closeness), count_(request.gpus), own_(node.cards.size()) {
    for (const std::size_t card : candidates) {
      if (!room.has_card_for(card, request)) continue;
      const bool is_whole = room.cards[card] == Room::kWhole;
      open_.push_back(card);
      own_[card] = {.opened = is_whole ? 1U : 0U,
                    .memory = is_whole ? node.cards[card].memory.value_or(0) : room.cards[card],
                    .spared = spare != nullptr && spare->cards[card] == Room::kWhole ? 1U : 0U};
      for (std::size_t other = 0; other < closeness_.size(); ++other)
        own_[card].cut += room.cards[other] == Room::kWhole ? closeness_[card][other] : 0;
    }
    drop_unaffordable(request, room, node);
  }

  Positions choose() {
    if (closeness_.empty() || count_ == 1) {
      std::ranges::stable_sort(open_, {}, [&](std::size_t card) { return own_[card]; });
      best_.assign(open_.begin(), open_.begin() + count_);
    } else if (are_few_sets()) {
      try_every_set();
    } else {
      grow_sets();
    }
    std::ranges::sort(best_);
    return best_;
  }

 private:
  // Keeps only as many of the GPUs with unified memory as the host's memory allows, so that any set will fit.
  void drop_unaffordable(const Resources& request, const Room& room, const Node& node) {
    const Bytes each = unified_memory_per_card(request);
    if (each == 0) return;
    const Bytes affordable = (room.memory - request.memory) / each;
    if (affordable >= count_) return;
    Positions unified = open_;
    std::erase_if(unified, [&](std::size_t card) { return !node.cards[card].has_unified_memory; });
    std::ranges::stable_sort(unified, {}, [&](std::size_t card) { return own_[card]; });
    for (std::size_t i = affordable; i < unified.size(); ++i) std::erase(open_, unified[i]);
  }

  [[nodiscard]] bool are_few_sets() const {
    double sets = 1;
    for (std::size_t i = 0; i < count_; ++i)
      sets = sets * static_cast<double>(open_.size() - i) / static_cast<double>(i + 1);
    return sets <= 20'000;
  }

  [[nodiscard]] Cost cost_of(const Positions& set) const {
    Cost cost{.worst_pair = INT64_MIN};
    for (std::size_t i = 0; i < set.size(); ++i) {
      const Cost& own = own_[set[i]];
      cost.opened += own.opened;
      cost.memory += own.memory;
      cost.spared += own.spared;
      cost.cut += own.cut;
      for (std::size_t j = 0; j < i; ++j) {
        const std::int64_t pair = closeness_[set[i]][set[j]];
        cost.worst_pair = std::max(cost.worst_pair, -pair);
        cost.all_pairs -= pair;
      }
    }
    return cost;
  }

  void offer(const Positions& set) {
    const Cost cost = cost_of(set);
    if (best_.empty() || cost < least_) std::tie(best_, least_) = std::tie(set, cost);
  }

  void try_every_set() {
    Positions picks(count_);
    std::iota(picks.begin(), picks.end(), 0);
    for (Positions set(count_);;) {
      std::ranges::transform(picks, set.begin(), [&](std::size_t pick) { return open_[pick]; });
      offer(set);
      std::size_t movable = count_;
      while (movable > 0 && picks[movable - 1] == open_.size() - count_ + movable - 1) --movable;
      if (movable == 0) return;
      std::iota(picks.begin() + static_cast<std::ptrdiff_t>(movable - 1), picks.end(), picks[movable - 1] + 1);
    }
  }

  void grow_sets() {
    for (const std::size_t seed : open_) {
      Positions set = {seed};
      Positions rest = open_;
      std::erase(rest, seed);
      for (std::vector<std::int64_t> pull(own_.size()); set.size() < count_; std::erase(rest, set.back())) {
        for (const std::size_t card : rest) pull[card] -= closeness_[set.back()][card];
        set.push_back(std::ranges::min(rest, {}, [&](std::size_t card) { return std::pair(pull[card], own_[card]); }));
      }
      offer(set);
    }
  }

  const Closeness& closeness_;
  std::uint32_t count_;
  std::vector<Cost> own_;
  Positions open_;
  Positions best_;
  Cost least_;
};

}  // namespace

void Room::take(const Booking& booking, const Node& node) {
  for (const Booking::Card& card : booking.cards) {
    Bytes& left = cards[card.position];
    if (card.share == 0) {
      left = 0;
      continue;
    }
    if (left == kWhole) left = nominal_memory(node.cards[card.position]).value_or(0);
    left -= std::min(left, card.share);
  }
  cpus -= std::min(cpus, booking.cpus);
  memory -= std::min(memory, booking.memory);
}

void Room::narrow_to(const Room& other) {
  for (std::size_t i = 0; i < cards.size(); ++i) cards[i] = std::min(cards[i], other.cards[i]);
  cpus = std::min(cpus, other.cpus);
  memory = std::min(memory, other.memory);
}

Room idle_room(const Node& node) {
  Room room{.cpus = node.cpus, .memory = node.memory};
  for (const Gpu& card : node.cards) room.cards.push_back(card.usable() ? Room::kWhole : 0);
  return room;
}

bool has_room(const Resources& request, const Candidates& candidates, const Room& room, const Node& node) {
  if (request.counted_cpus() > room.cpus) return false;
  std::size_t open = 0;
  std::size_t discrete = 0;
  for (const std::size_t card : candidates) {
    if (!room.has_card_for(card, request)) continue;
    ++open;
    if (!node.cards[card].has_unified_memory) ++discrete;
  }
  return open >= request.gpus && is_enough_memory(room.memory, request, discrete);
}

std::optional<Positions> place(const Resources& request, const Candidates& candidates, const Room& room,
                               const Node& node, const Room* spare) {
  if (!has_room(request, candidates, room, node)) return std::nullopt;
  return request.gpus == 0 ? Positions() : Chooser(request, candidates, room, node, spare).choose();
}

}  // namespace berth::sched
