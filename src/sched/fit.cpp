#include "sched/fit.h"

#include <algorithm>

namespace berth::sched {
namespace {

std::string describe_card(const Gpu& card) {
  Strings notes;
  if (card.memory) notes.push_back(format_size(*card.memory));
  if (card.has_unified_memory) notes.emplace_back("unified with the host's memory");
  if (card.simulated) notes.emplace_back("simulated");
  if (!card.usable()) notes.emplace_back(to_string(card.health));
  const std::string model = card.model.empty() ? "unknown model" : card.model;
  return notes.empty() ? model : fmt::format("{} ({})", model, join(notes, ", "));
}

std::string describe_gpus_wanted(const Resources& request) {
  std::string text = count_of(request.gpus, "GPU");
  if (!request.gpu_type.empty()) text += fmt::format(" of type {}", quote(request.gpu_type));
  if (request.gpu_share > 0) text += fmt::format(" with room for {}", format_size(request.gpu_share));
  if (request.gpu_memory > 0) text += fmt::format(" with at least {}", format_size(request.gpu_memory));
  return text;
}

bool lacks_only_drained_cards(const Resources& request, const Node& node) {
  if (std::ranges::count(node.cards, GpuHealth::kDrained, &Gpu::health) == 0) return false;
  return request.gpus <= candidates_for(request, without_drains(node)).size();
}

std::string advice_on_gpus(const Resources& request, const Node& node, std::size_t suitable) {
  const auto size_unknown = [](const Gpu& card) { return card.usable() && !card.memory; };
  if (std::max(request.gpu_memory, request.gpu_share) > 0 && std::ranges::any_of(node.cards, size_unknown)) {
    return "the memory size of some cards is unknown, since NVML does not give it; choose with --gpu-type instead";
  }
  const auto apu = std::ranges::find_if(node.cards, &Gpu::is_beside_discrete);
  if (suitable == 0 && apu != node.cards.end() && is_of_type("AMD", request.gpu_type))
    return fmt::format("the integrated GPU is given only to --gpu-type {}, and AMD's other cards to --gpu-type amd",
                       words(apu->model).back());
  if (suitable == 0 &&
      std::ranges::any_of(node.cards, [](const Gpu& card) { return card.is_unusual || card.is_mig_instance(); }))
    return "ask for MIG instances or AMD cards by their type, such as --gpu-type 1g.10gb or --gpu-type amd";
  if (suitable > 0) return fmt::format("the most that can run is --gpus {}", suitable);
  return "";
}

}  // namespace

Node without_drains(Node node) {
  for (Gpu& card : node.cards) {
    if (card.health == GpuHealth::kDrained) card.health = GpuHealth::kOk;
  }
  return node;
}

bool suits(const Gpu& card, const Resources& request) {
  const Bytes size = std::max(request.gpu_memory, request.gpu_share);
  if (!card.usable() || !is_of_type(card.model, request.gpu_type) ||
      (size > 0 && nominal_memory(card).value_or(0) < size))
    return false;
  if (card.is_beside_discrete && is_of_type("AMD", request.gpu_type)) return false;
  if (!card.is_mig_instance()) return !card.is_unusual || !request.gpu_type.empty();
  // "a100" means the whole card, and CUDA gives a process only one instance.
  if (!request.gpu_type.empty()) return !is_of_type(card.model.substr(0, card.model.find("MIG")), request.gpu_type);
  return request.gpus <= 1 && (!card.is_unusual || size > 0);
}

Bytes unified_memory_per_card(const Resources& request) { return std::max(request.gpu_memory, request.gpu_share); }

bool is_enough_memory(Bytes memory, const Resources& request, std::size_t discrete) {
  if (request.memory > memory) return false;
  if (discrete >= request.gpus) return true;
  return unified_memory_per_card(request) <= (memory - request.memory) / (request.gpus - discrete);
}

Result<> fits(const Resources& request, const Node& node, std::string_view place) {
  const Candidates candidates = candidates_for(request, node);
  const std::size_t suitable = candidates.size();
  const auto refuse = [place](const std::string& wanted, const std::string& present) {
    return fail("the request for {} can never run: {} has {}", wanted, place, present);
  };
  if (request.gpus > suitable && lacks_only_drained_cards(request, node)) {
    return fail("the request for {} cannot run now: {} has {}", describe_gpus_wanted(request), place,
                describe_cards(node.cards))
        .help("`berth gpus` says why a card is drained, and `berth resume` puts it back");
  }
  if (request.gpus > suitable) {
    return refuse(describe_gpus_wanted(request), describe_cards(node.cards))
        .help(advice_on_gpus(request, node, suitable));
  }
  if (request.counted_cpus() > node.cpus)
    return refuse(count_of(request.counted_cpus(), "CPU"), count_of(node.cpus, "CPU"));
  if (request.memory > node.memory) return refuse(format_size(request.memory) + " of memory", format_size(node.memory));
  const auto is_discrete = [&](std::size_t card) { return !node.cards[card].has_unified_memory; };
  if (!is_enough_memory(node.memory, request,
                        static_cast<std::size_t>(std::ranges::count_if(candidates, is_discrete)))) {
    std::string wanted = describe_gpus_wanted(request);
    if (request.memory > 0) wanted += fmt::format(" and {} of memory", format_size(request.memory));
    return refuse(wanted, format_size(node.memory) + " for its CPUs and GPUs together")
        .help("on a GPU with unified memory, --gpu-mem or --gpu-share adds to --mem");
  }
  return {};
}

std::string describe_cards(const std::vector<Gpu>& cards) {
  if (cards.empty()) return "no GPU";
  Strings each;
  for (const Gpu& card : cards) each.push_back(describe_card(card));
  Strings groups;
  for (auto at = each.begin(); at != each.end(); ++at) {
    if (std::find(each.begin(), at, *at) == at)
      groups.push_back(fmt::format("{} x {}", std::ranges::count(each, *at), *at));
  }
  return fmt::format("{}: {}", count_of(cards.size(), "GPU"), join(groups, ", "));
}

Candidates candidates_for(const Resources& request, const Node& node) {
  Candidates candidates;
  for (std::size_t i = 0; request.gpus > 0 && i < node.cards.size(); ++i) {
    // One job's cards are of one make.
    if (suits(node.cards[i], request) && (candidates.empty() || node.cards[candidates[0]].make == node.cards[i].make))
      candidates.push_back(i);
  }
  return candidates;
}

}  // namespace berth::sched
