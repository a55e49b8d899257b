// What a cluster's nodes have free at this moment, and who has the rest.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/size.h"
#include "base/text.h"
#include "base/time.h"
#include "model/cluster.h"
#include "model/explanation.h"

namespace berth::sched {

struct NodeLoad {
  struct Card {
    std::string type;
    bool is_free = true;
    std::string trouble;  // Such as "drained". A card that has one is not free.
  };
  struct Holder {
    std::string job;
    std::uint32_t gpus = 0;
    std::optional<Time> until;  // By its time limit.
  };

  std::vector<Card> cards;
  std::optional<std::uint32_t> free_cpus;
  std::optional<Bytes> free_memory;
  std::vector<Holder> holders;
};

// The answer's rows judge idle nodes. This replaces each that suits by what its nodes have free, and who has the rest.
void add_loads(const std::map<std::string, NodeLoad>& loads, const Demand& demand, Explanation& answer);

}  // namespace berth::sched
