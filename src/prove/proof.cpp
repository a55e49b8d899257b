#include "prove/proof.h"

#include <algorithm>
#include <map>

namespace berth::prove {

bool is_for_cuda(const GpuStatus& card) {
  return card.gpu.make == Make::kNvidia && card.gpu.usable() && !card.gpu.simulated;
}

std::vector<Trial> plan_trials(const std::vector<GpuStatus>& cards, bool is_cluster) {
  const auto host_of = [&](const GpuStatus& card) { return is_cluster ? card.gpu.host : ""; };
  const auto trial_on = [&](const GpuStatus& card) {
    return Trial{.cards = 1, .host = host_of(card), .gpu_type = !is_cluster && card.gpu.is_mig_instance() ? "mig" : ""};
  };
  const auto first = std::ranges::find_if(cards, is_for_cuda);
  if (first == cards.end()) return {};

  struct WholeCards {
    std::size_t free = 0;
    std::size_t all = 0;
  };
  std::map<std::string, WholeCards> hosts;
  std::vector<Trial> trials;
  for (const GpuStatus& card : cards) {
    if (!is_for_cuda(card)) continue;
    const bool is_free = card.is_free();
    if (is_free) trials.push_back(trial_on(card));
    if (!card.gpu.parent.empty()) continue;
    WholeCards& whole = hosts[host_of(card)];
    ++whole.all;
    if (is_free) ++whole.free;
  }
  if (trials.empty()) trials.push_back(trial_on(*first));
  // On a node without cards, a job that asks for none would show nothing.
  trials.push_back({.cards = 0, .host = trials.front().host});

  std::erase_if(hosts, [](const auto& host) { return host.second.all < 2; });
  const auto idlest = std::ranges::max_element(hosts, {}, [](const auto& host) { return host.second.free; });
  if (idlest != hosts.end()) trials.push_back({.cards = 2, .host = idlest->first});
  return trials;
}

}  // namespace berth::prove
