// What a running task holds.
//
// Three values describe a task, and none stands in for another. Its request says what was asked for, its grant what it
// was given, and its observation (model/observed_use.h) what it was seen to use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/size.h"
#include "model/fraction.h"
#include "model/gpu.h"

namespace berth {

// What a share of that size counts for in limits and reports, in cards. A share of 0 is the whole card.
double part_of(const Gpu& card, Bytes share);

struct Grant {
  struct Card {
    Gpu gpu;
    // The task's part of the card's memory. It is 0 if the task has the whole card.
    Bytes share = 0;
    // What the task takes of the host's memory through this card, if the card has no memory of its own.
    Bytes unified_memory = 0;

    [[nodiscard]] double part() const { return part_of(gpu, share); }
  };

  std::vector<Card> cards;
  std::uint32_t cpus = 0;
  Bytes memory = 0;
  bool is_lent = false;  // The task is preemptible.

  // The mean part that it has of its cards, if it shares them.
  [[nodiscard]] std::optional<Fraction> share() const;
  // Null if the task does not hold the card with that UUID.
  [[nodiscard]] const Card* find(const std::string& uuid) const;
  [[nodiscard]] std::vector<Gpu> gpus() const;
};

}  // namespace berth
