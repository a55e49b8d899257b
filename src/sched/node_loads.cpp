#include "sched/node_loads.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/host_list.h"

namespace berth::sched {
namespace {

std::string what_is_free(const NodeLoad& load) {
  Strings parts;
  if (!load.cards.empty())
    parts.push_back(fmt::format("{} of {}", std::ranges::count(load.cards, true, &NodeLoad::Card::is_free),
                                count_of(load.cards.size(), "GPU")));
  if (load.free_cpus) parts.push_back(count_of(*load.free_cpus, "CPU"));
  if (load.free_memory) parts.push_back(format_size(*load.free_memory));
  return parts.empty() ? "" : join(parts, ", ") + " free";
}

Strings what_is_short(const NodeLoad& load, const Demand& demand) {
  const Resources& each = demand.each;
  // Where only the total is known, any node that is to help must give one.
  const std::uint32_t gpus = std::max(each.gpus, demand.may_spread ? std::min(demand.total_gpus, 1U) : 0);
  const auto free_gpus = std::ranges::count_if(load.cards, [&](const NodeLoad::Card& card) {
    return card.is_free && (each.gpu_type.empty() || card.type == each.gpu_type);
  });
  Strings wanted;
  if (std::cmp_less(free_gpus, gpus))
    wanted.push_back(describe(Gres{.name = "gpu", .type = each.gpu_type, .count = gpus}));
  if (load.free_cpus.value_or(UINT32_MAX) < std::max(each.cpus, 1U))
    wanted.push_back(count_of(std::max(each.cpus, 1U), "CPU"));
  if (load.free_memory.value_or(each.memory) < each.memory) wanted.push_back(format_size(each.memory) + " of memory");
  return wanted;
}

// Those with cards come first, and of those the one that ends soonest.
Strings who_has_the_rest(NodeLoad load) {
  constexpr std::size_t kMostNamed = 8;
  std::ranges::stable_sort(load.holders, {}, [](const NodeLoad::Holder& holder) {
    return std::pair(holder.gpus == 0, holder.until.value_or(Time::max()));
  });
  Strings parts;
  std::map<std::string, std::uint64_t> troubles;
  for (const NodeLoad::Card& card : load.cards) {
    if (!card.trouble.empty()) ++troubles[card.trouble];
  }
  for (const auto& [trouble, count] : troubles)
    parts.push_back(fmt::format("{} {} {}", count_of(count, "GPU"), count == 1 ? "is" : "are", trouble));
  for (const NodeLoad::Holder& holder : load.holders | std::views::take(kMostNamed)) {
    parts.push_back(fmt::format("job {} {} {}", holder.job,
                                holder.gpus > 0 ? "holds " + count_of(holder.gpus, "GPU") : "runs there",
                                holder.until ? "until " + format_local(*holder.until) : "with no time limit"));
  }
  if (load.holders.size() > kMostNamed)
    parts.push_back("and " + count_of(load.holders.size() - kMostNamed, "more job"));
  return parts;
}

Explanation::Row row_for_load(const NodeLoad& load, const Demand& demand) {
  const Strings wanted = what_is_short(load, demand);
  Strings others = who_has_the_rest(load);
  others.insert(others.begin(), wanted.empty() ? what_is_free(load) : "is short of " + join(wanted, " and "));
  if (wanted.empty()) return {.has = join(others, "; ")};
  return {.has = what_is_free(load), .lacks = join(others, "; ")};
}

}  // namespace

void add_loads(const std::map<std::string, NodeLoad>& loads, const Demand& demand, Explanation& answer) {
  for (Explanation::Row& idle : std::exchange(answer.rows, {})) {
    if (!idle.lacks.empty()) {
      answer.rows.push_back(std::move(idle));
      continue;
    }
    std::map<std::pair<std::string, std::string>, Strings> nodes_with;
    for (const std::string& node : expand_host_list(idle.subject).value_or(Strings{idle.subject})) {
      const auto load = loads.contains(node) ? loads.find(node) : loads.find(std::string(cut(node, '.').first));
      const Explanation::Row row = load == loads.end() ? idle : row_for_load(load->second, demand);
      nodes_with[{row.has, row.lacks}].push_back(node);
    }
    for (const auto& [texts, nodes] : nodes_with)
      answer.rows.push_back({.subject = compress_host_list(nodes), .has = texts.first, .lacks = texts.second});
  }
}

}  // namespace berth::sched
