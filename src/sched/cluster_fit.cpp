#include "sched/cluster_fit.h"

#include <algorithm>
#include <functional>
#include <map>

#include "base/host_list.h"

namespace berth::sched {
namespace {

using Kind = ClusterFit::Kind;

bool has_name(const Strings& names, std::string_view name) { return std::ranges::find(names, name) != names.end(); }

std::uint64_t amount_of(const NodeGroup& group, std::string_view name, std::string_view type) {
  std::uint64_t total = 0;
  for (const Gres& gres : group.gres)
    total += gres.name == name && (type.empty() || gres.type == type) ? gres.count : 0;
  return total;
}

// Brackets and counts are beyond it, and taken to be met.
bool meets(const NodeGroup& group, std::string constraint) {
  if (constraint.empty() || contains_any(constraint, "[ ( * !")) return true;
  std::ranges::replace(constraint, ',', '&');
  return std::ranges::any_of(split(constraint, '|'), [&](std::string_view choice) {
    return std::ranges::all_of(split(choice, '&'),
                               [&](std::string_view name) { return has_name(group.features, name); });
  });
}

Strings lacks_of(const NodeGroup& group, const Demand& demand, const Cluster& cluster) {
  Strings lacks;
  std::vector<Gres> wanted = demand.other_gres;
  wanted.push_back({.name = "gpu", .type = demand.each.gpu_type, .count = demand.each.gpus});
  for (const Gres& gres : wanted) {
    if (group.gres_is_known && amount_of(group, gres.name, gres.type) < gres.count) lacks.push_back(describe(gres));
  }
  if (group.cpus && *group.cpus < demand.each.cpus) lacks.push_back(count_of(demand.each.cpus, "CPU"));
  if (group.memory && *group.memory < demand.each.memory)
    lacks.push_back(format_size(demand.each.memory) + " of memory");
  if (cluster.features_are_known && !meets(group, demand.constraint)) lacks.push_back("feature " + demand.constraint);
  return lacks;
}

// It is empty if the request's own lists of nodes admit this one.
std::string_view why_passed_over(const std::string& node, const Demand& demand) {
  if (has_name(demand.excluded_nodes, node)) return "is excluded by the request";
  return demand.only_nodes.empty() || has_name(demand.only_nodes, node) ? "" : "is not among the nodes asked for";
}

std::size_t eligible_nodes(const NodeGroup& group, const Demand& demand) {
  if (demand.only_nodes.empty() && demand.excluded_nodes.empty()) return group.names.size();
  return static_cast<std::size_t>(std::ranges::count_if(
      group.names, [&](const std::string& name) { return why_passed_over(name, demand).empty(); }));
}

bool is_in(const NodeGroup& group, const Partition& partition) {
  return partition.name.empty() || has_name(group.partitions, partition.name);
}

// The most of something that the request's nodes can hold together.
std::uint64_t best_total(const std::vector<const NodeGroup*>& groups, const Demand& demand,
                         const std::function<std::uint64_t(const NodeGroup&)>& amount) {
  std::map<std::uint64_t, std::uint64_t, std::greater<>> nodes_with;
  for (const NodeGroup* const group : groups)
    nodes_with[std::min<std::uint64_t>(amount(*group), UINT32_MAX)] += eligible_nodes(*group, demand);
  std::uint64_t total = 0;
  std::uint64_t left = demand.may_spread ? kMostHosts : demand.nodes;
  for (const auto& [each, nodes] : nodes_with) {
    total += each * std::min(left, nodes);
    left -= std::min(left, nodes);
  }
  return total;
}

std::uint64_t most_gpus(const std::vector<const NodeGroup*>& groups, const Demand& demand) {
  return best_total(groups, demand, [&](const NodeGroup& group) {
    return group.gres_is_known ? amount_of(group, "gpu", demand.each.gpu_type) : UINT32_MAX;
  });
}

std::uint64_t most_cpus(const std::vector<const NodeGroup*>& groups, const Demand& demand) {
  return best_total(groups, demand, [](const NodeGroup& group) { return group.cpus.value_or(UINT32_MAX); });
}

std::size_t count_nodes(const std::vector<const NodeGroup*>& groups, const Demand& demand) {
  std::size_t nodes = 0;
  for (const NodeGroup* const group : groups) nodes += eligible_nodes(*group, demand);
  return nodes;
}

std::string shortfall(const std::vector<const NodeGroup*>& groups, const Demand& demand) {
  if (const std::size_t nodes = count_nodes(groups, demand); nodes < demand.nodes)
    return fmt::format("it needs {}, and only {} suit{}", count_of(demand.nodes, "node"), nodes, nodes == 1 ? "s" : "");
  if (const std::uint64_t gpus = most_gpus(groups, demand); gpus < demand.total_gpus)
    return fmt::format("it needs {} in all, and its nodes can have at most {}", count_of(demand.total_gpus, "GPU"),
                       gpus);
  if (const std::uint64_t cpus = most_cpus(groups, demand); cpus < demand.total_cpus)
    return fmt::format("it needs {} in all, and its nodes can have at most {}", count_of(demand.total_cpus, "CPU"),
                       cpus);
  return "";
}

bool admits(const Strings& names, const std::string& name) {
  return name.empty() || names.empty() || has_name(names, name);
}

std::string over_limit(const Demand& demand, const Partition& partition) {
  if (demand.time && partition.longest && *demand.time > *partition.longest)
    return fmt::format("{} allows a time of at most {}", partition.name, format_duration(*partition.longest));
  if (partition.most_nodes && demand.nodes > *partition.most_nodes)
    return fmt::format("{} allows at most {}", partition.name, count_of(*partition.most_nodes, "node"));
  if (partition.most_memory && demand.each.memory > *partition.most_memory)
    return fmt::format("{} allows at most {} on a node", partition.name, format_size(*partition.most_memory));
  if (partition.most_cpus && demand.each.cpus > *partition.most_cpus)
    return fmt::format("{} allows at most {} on a node", partition.name, count_of(*partition.most_cpus, "CPU"));
  if (!demand.may_spread && demand.nodes < partition.least_nodes)
    return fmt::format("{} takes only jobs of {} nodes or more", partition.name, partition.least_nodes);
  if (partition.accounts.empty() && has_name(partition.denied_accounts, demand.account))
    return fmt::format("{} does not admit the account {}", partition.name, demand.account);
  if (!admits(partition.qualities, demand.quality))
    return fmt::format("{} does not admit the QOS {}", partition.name, demand.quality);
  if (partition.only_parallel && !demand.is_parallel)
    return fmt::format("{} takes only jobs with a parallel environment", partition.name);
  return "";
}

std::string whom_it_admits(const Partition& partition) {
  const bool is_one = partition.accounts.size() == 1;
  return fmt::format("{} admits only the account{} {}, and from Slurm 23.02 those below {}", partition.name,
                     is_one ? "" : "s", shorten(join(partition.accounts, ", "), 200), is_one ? "it" : "them");
}

ClusterFit fit_partition(const Demand& demand, const Cluster& cluster, const Partition& partition) {
  ClusterFit fit{.kind = Kind::kNever, .obstacle = over_limit(demand, partition)};
  Strings least_lacking;
  std::vector<const NodeGroup*> in_service;
  for (const NodeGroup& group : cluster.groups) {
    if (!is_in(group, partition) || eligible_nodes(group, demand) == 0) continue;
    Strings lacks = lacks_of(group, demand, cluster);
    if (lacks.empty()) fit.suitable.push_back(&group);
    if (lacks.empty() && group.trouble.empty()) in_service.push_back(&group);
    if (least_lacking.empty() || lacks.size() < least_lacking.size()) least_lacking = std::move(lacks);
  }
  if (fit.obstacle.empty() && fit.suitable.empty()) {
    const std::string where = partition.name.empty() ? "" : " of " + partition.name;
    fit.obstacle = least_lacking.empty() ? fmt::format("no node{} is among those asked for", where)
                                         : fmt::format("no node{} has {}", where, join(least_lacking, " as well as "));
  }
  if (fit.obstacle.empty()) fit.obstacle = shortfall(fit.suitable, demand);
  if (!fit.obstacle.empty()) return fit;
  fit.obstacle = shortfall(in_service, demand);
  if (!fit.obstacle.empty()) fit.obstacle = "of the nodes in service, " + fit.obstacle;
  if (!partition.closed.empty()) fit.obstacle = fmt::format("{} is {}", partition.name, partition.closed);
  fit.kind = fit.obstacle.empty() ? Kind::kFits : Kind::kOutOfService;
  if (fit.kind == Kind::kFits && !admits(partition.accounts, demand.account))
    std::tie(fit.kind, fit.obstacle) = std::pair(Kind::kInDoubt, whom_it_admits(partition));
  return fit;
}

// One without a name stands for every node.
std::vector<Partition> partitions_for(const Demand& demand, const Cluster& cluster) {
  if (cluster.partitions.empty()) return {Partition()};
  const bool takes_any = demand.partitions.empty() && (demand.any_partition || !cluster.needs_default_partition);
  std::vector<Partition> chosen;
  for (const Partition& each : cluster.partitions) {
    if (takes_any || (demand.partitions.empty() ? each.is_default : has_name(demand.partitions, each.name)))
      chosen.push_back(each);
  }
  return chosen;
}

std::string unknown_partition(const Demand& demand, const Cluster& cluster) {
  Strings names;
  for (const Partition& each : cluster.partitions) names.push_back(each.name);
  for (const std::string& name : demand.partitions) {
    if (!names.empty() && !has_name(names, name))
      return fmt::format("there is no {} {}, only {}", cluster.partition_word, quote(name),
                         shorten(join(names, ", "), 200));
  }
  return "";
}

void clamp_to_group(Demand& demand, const NodeGroup& group) {
  Resources& each = demand.each;
  if (each.gpus > 0 && amount_of(group, "gpu", each.gpu_type) == 0) {
    const auto other = std::ranges::find(group.gres, "gpu", &Gres::name);
    each.gpu_type = other == group.gres.end() || each.gpu_type.empty() ? "" : other->type;
  }
  each.gpus = static_cast<std::uint32_t>(std::min<std::uint64_t>(each.gpus, amount_of(group, "gpu", each.gpu_type)));
  each.cpus = std::min(each.cpus, group.cpus.value_or(each.cpus));
  each.memory = std::min(each.memory, group.memory.value_or(each.memory));
  if (!meets(group, demand.constraint)) demand.constraint.clear();
  if (eligible_nodes(group, demand) == 0) demand.only_nodes = demand.excluded_nodes = {};
  for (Gres& gres : demand.other_gres) gres.count = std::min(gres.count, amount_of(group, gres.name, gres.type));
  std::erase_if(demand.other_gres, [](const Gres& gres) { return gres.count == 0; });
}

Demand clamped(Demand demand, const Cluster& cluster, const Partition& partition, const NodeGroup& group) {
  clamp_to_group(demand, group);
  demand.each.memory = std::min(demand.each.memory, partition.most_memory.value_or(demand.each.memory));
  demand.each.cpus = std::min(demand.each.cpus, partition.most_cpus.value_or(demand.each.cpus));
  if (demand.time && partition.longest) demand.time = std::min(*demand.time, *partition.longest);
  std::vector<const NodeGroup*> usable = fit_partition(demand, cluster, partition).suitable;
  std::erase_if(usable, [](const NodeGroup* each) { return !each->trouble.empty(); });
  const auto least = [](std::uint32_t a, std::uint64_t b) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(a, b));
  };
  demand.nodes = std::max(
      1U, least(std::min(demand.nodes, partition.most_nodes.value_or(UINT32_MAX)), count_nodes(usable, demand)));
  demand.total_gpus = least(demand.total_gpus, demand.may_spread ? most_gpus(usable, demand)
                                                                 : std::uint64_t{demand.each.gpus} * demand.nodes);
  demand.total_cpus = least(demand.total_cpus, most_cpus(usable, demand));
  return demand;
}

// Each change counts one, and a cut counts more the deeper it is.
double distance(const Demand& from, const Demand& to) {
  const auto cut_of = [](auto before, auto after) {
    return after >= before ? 0 : 2 - (static_cast<double>(after) / static_cast<double>(before));
  };
  const auto changed = [](const auto& before, const auto& after) { return before == after ? 0 : 1; };
  return cut_of(from.nodes, to.nodes) + cut_of(from.each.gpus, to.each.gpus) + cut_of(from.each.cpus, to.each.cpus) +
         cut_of(from.each.memory, to.each.memory) + changed(from.time, to.time) +
         changed(from.each.gpu_type, to.each.gpu_type) + changed(from.constraint, to.constraint) +
         changed(from.other_gres, to.other_gres) + changed(from.only_nodes, to.only_nodes) +
         changed(from.excluded_nodes, to.excluded_nodes) + (0.9 * changed(from.partitions, to.partitions));
}

std::vector<Explanation::Row> rows_of(const Demand& demand, const Cluster& cluster) {
  const std::vector<Partition> partitions = partitions_for(demand, cluster);
  std::vector<Explanation::Row> rows;
  for (const NodeGroup& group : cluster.groups) {
    Strings lacks;
    if (const Strings wanted = lacks_of(group, demand, cluster); !wanted.empty())
      lacks = {"lacks " + join(wanted, ", ")};
    if (!partitions.empty() && std::ranges::none_of(partitions, [&](const auto& each) { return is_in(group, each); })) {
      lacks.push_back(group.partitions.empty() ? fmt::format("is in no {}", cluster.partition_word)
                                               : "is only in " + join(group.partitions, ", "));
    }
    if (!group.trouble.empty()) lacks.push_back(group.trouble);
    std::map<std::string_view, Strings> nodes_with;
    for (const std::string& name : group.names) nodes_with[why_passed_over(name, demand)].push_back(name);
    for (const auto& [reason, names] : nodes_with) {
      Strings all = lacks;
      if (!reason.empty()) all.emplace_back(reason);
      rows.push_back({.subject = compress_host_list(names), .has = describe(group), .lacks = join(all, "; ")});
    }
  }
  return rows;
}

}  // namespace

ClusterFit fit_cluster(const Demand& demand, const Cluster& cluster) {
  if (std::string unknown = unknown_partition(demand, cluster); !unknown.empty())
    return {.kind = Kind::kNever, .obstacle = std::move(unknown)};
  std::optional<ClusterFit> best;
  for (const Partition& partition : partitions_for(demand, cluster)) {
    ClusterFit fit = fit_partition(demand, cluster, partition);
    if (!best || fit.kind < best->kind) best = std::move(fit);
  }
  return best.value_or(ClusterFit{.kind = Kind::kNever, .obstacle = "it names no partition, and none is the default"});
}

std::optional<Demand> nearest_demand(const Demand& demand, const Cluster& cluster) {
  constexpr std::size_t kMostComparisons = 2'000'000;
  const std::vector<Partition> asked = partitions_for(demand, cluster);
  std::optional<Demand> best;
  std::size_t comparisons = 0;
  for (const Partition& partition : partitions_for({.any_partition = true}, cluster)) {
    for (const NodeGroup& group : cluster.groups) {
      if (!is_in(group, partition) || (demand.each.gpus > 0 && count_gres(group.gres, "gpu") == 0)) continue;
      comparisons += cluster.groups.size();
      if (comparisons > kMostComparisons) return best;
      Demand near = clamped(demand, cluster, partition, group);
      if (std::ranges::count(asked, partition.name, &Partition::name) == 0 ||
          !unknown_partition(demand, cluster).empty())
        near.partitions = {partition.name};
      if ((!best || distance(demand, near) < distance(demand, *best)) && fit_cluster(near, cluster).kind == Kind::kFits)
        best = std::move(near);
    }
  }
  return best;
}

Explanation explain(const Demand& demand, const Cluster& cluster) {
  using Verdict = Explanation::Verdict;
  const ClusterFit fit = fit_cluster(demand, cluster);
  Explanation answer{.rows = rows_of(demand, cluster)};
  for (const NodeGroup& group : cluster.groups) {
    if (!group.remark.empty())
      answer.notes.push_back(fmt::format("{}: {}", compress_host_list(group.names), group.remark));
  }
  const std::string request = "the request for " + describe(demand);
  if (fit.kind > Kind::kInDoubt && cluster.has_every_node) {
    answer.verdict = Verdict::kCannotRun;
    answer.summary =
        fmt::format("{} {}: {}", request, fit.kind == Kind::kNever ? "can never run" : "cannot run now", fit.obstacle);
    if (const std::optional<Demand> near = nearest_demand(demand, cluster)) answer.nearest = as_options(*near);
    return answer;
  }
  answer.help = fit.kind == Kind::kInDoubt ? std::string(kSeeAccounts) : cluster.missing;
  if (demand.each.gpu_memory > 0)
    answer.help = "the engine does not know how much memory its cards have; choose with --gpu-type";
  if (answer.help.empty()) {
    answer.verdict = Verdict::kCanRun;
    answer.summary = request + " can run, as far as nodes and their limits go";
  } else if (fit.kind == Kind::kFits) {
    answer.summary = fmt::format("cannot tell from this whether {} can run", request);
    answer.notes.push_back(fmt::format("ruled out: too few GPUs, CPUs or memory, since {} shown here would do",
                                       count_of(count_nodes(fit.suitable, demand), "node")));
  } else {
    answer.summary =
        fmt::format("cannot tell from this whether {} can run: as far as is shown, {}", request, fit.obstacle);
  }
  return answer;
}

}  // namespace berth::sched
