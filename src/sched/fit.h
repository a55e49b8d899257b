// Does this request fit this node, and if not, why?
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/size.h"
#include "model/gpu.h"
#include "model/request.h"
#include "model/wiring.h"

namespace berth::sched {

struct Node {
  std::vector<Gpu> cards;
  std::uint32_t cpus = 0;
  Bytes memory = 0;
  Closeness closeness;
};

// The node as it will be once its drained cards are back in service.
Node without_drains(Node node);

// Usable, of the right type, and known to be large enough. A MIG instance or a card of another make than the rest is
// given only to a request that names it, or for an instance to one that asks for one card by its size. An APU
// beside a discrete AMD card is given only to a request that names its model.
bool suits(const Gpu& card, const Resources& request);

// The positions of the cards that suit. They are of one make.
using Candidates = std::vector<std::size_t>;
Candidates candidates_for(const Resources& request, const Node& node);

// What the request takes of the host's memory for each GPU with unified memory that it gets, beside its own `memory`.
Bytes unified_memory_per_card(const Resources& request);
// Whether `memory` of the host's is enough for the request, if `discrete` of its cards have memory of their own.
bool is_enough_memory(Bytes memory, const Resources& request, std::size_t discrete);

// Whether the request could run on the idle node. The error says what `place`, such as "this machine", has instead.
Result<> fits(const Resources& request, const Node& node, std::string_view place);

// "5 GPUs: 4 x NVIDIA A100-SXM4-40GB (40G), 1 x Tesla T4 (lost)", or "no GPU".
std::string describe_cards(const std::vector<Gpu>& cards);

}  // namespace berth::sched
