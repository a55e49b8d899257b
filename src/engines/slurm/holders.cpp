#include "engines/slurm/holders.h"

#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "engines/slurm/commands.h"
#include "formats/slurm/gres.h"
#include "formats/slurm/indices.h"

namespace berth::engines::slurm {
namespace {

// From "2/8,0/8", which has for each card the shares that the job holds and those that there are.
std::vector<std::uint32_t> cards_with_shares(std::string_view list) {
  const std::vector<std::string_view> cards = split(list, ',');
  std::vector<std::uint32_t> held;
  for (std::uint32_t index = 0; index < cards.size(); ++index) {
    const auto [taken, all] = cut(cards[index], '/');
    if (is_digits(all) && to_number<std::uint64_t>(taken) > 0U) held.push_back(index);
  }
  return held;
}

// From lines such as "Nodes=n[1-2] CPU_IDs=0 Mem=0 GRES=gpu:2(IDX:0,2)". The rest of a user's texts come after them.
void read_node_lines(std::string_view text, const std::string& job, const std::string& user,
                     std::vector<Holding>& holdings) {
  for (text = cut(text, '\n').second;; text = cut(text, '\n').second) {
    const std::string_view line = cut(text, '\n').first;
    const auto [key, nodes] = cut(cut(trim(line), ' ').first, '=');
    if (line.empty() || key == "MinCPUsNode") return;
    if (key != "Nodes") continue;
    const std::vector<std::uint32_t> indices = granted_indices(line_value(line, "GRES"));
    for (const std::string& node : expand_host_list(nodes).value_or(Strings())) {
      for (const std::uint32_t index : indices)
        holdings.push_back({.job = job, .user = user, .node = node, .index = index});
    }
  }
}

// Under each id, the text from every line that looks like the start of that job.
std::multimap<std::string_view, std::string_view> starts_in(std::string_view listing) {
  std::multimap<std::string_view, std::string_view> starts;
  for (; !listing.empty(); listing = cut(listing, '\n').second) {
    if (listing.starts_with("JobId=")) starts.emplace(leading_name(cut(listing, '=').second), listing);
  }
  return starts;
}

sched::NodeLoad load_of_node(const formats::Entry& node) {
  sched::NodeLoad load;
  for (const Gres& gres : formats::slurm::parse_gres(node.value("Gres")).value_or(std::vector<Gres>())) {
    if (gres.name == "gpu")
      load.cards.insert(load.cards.end(), std::min<std::uint64_t>(gres.count, 1024), {.type = gres.type});
  }
  std::string used(node.value("GresUsed"));
  constexpr std::string_view kNoType = "(null):";
  for (std::size_t at = 0; (at = used.find(kNoType)) != std::string::npos;) used.erase(at, kNoType.size());
  for (const std::uint32_t index : granted_indices(used)) {
    if (index < load.cards.size()) load.cards[index].is_free = false;
  }
  const auto number = [&](std::string_view key) { return to_number<std::uint32_t>(node.value(key)); };
  const auto left = [](std::uint32_t all, std::uint32_t taken) { return all - std::min(all, taken); };
  load.free_cpus = left(number("CPUEfctv").value_or(number("CPUTot").value_or(0)), number("CPUAlloc").value_or(0));
  // Slurm's default for a node whose memory nobody has stated is 1.
  if (const std::uint32_t memory = number("RealMemory").value_or(0); memory > 1)
    load.free_memory = left(memory, number("AllocMem").value_or(0) + number("MemSpecLimit").value_or(0)) * kMiB;
  return load;
}

}  // namespace

std::vector<std::uint32_t> granted_indices(std::string_view gres) {
  std::vector<std::uint32_t> all;
  for (std::string_view item : split(gres, ')')) {
    if (item.starts_with(',')) item.remove_prefix(1);
    const auto [resource, detail] = cut(item, '(');
    // Any GRES that has files has indices.
    if (!is_among(cut(resource, ':').first, "gpu shard mps")) continue;
    if (!detail.starts_with("IDX:")) {
      append(all, cards_with_shares(detail));
    } else if (auto indices = formats::slurm::parse_indices(cut(detail, ':').second)) {
      append(all, *std::move(indices));
    }
  }
  return all;
}

Result<std::vector<Holding>> list_holdings() {
  std::vector<Strings> rows = TRY(ask_squeue("JobID JobArrayID State UserName Account Name", {}));
  std::erase_if(rows, [](const Strings& row) { return state_in(row[2]) == JobState::kPending; });
  std::vector<Holding> holdings;
  if (rows.empty()) return holdings;
  const std::string listing = TRY(ask({"scontrol", "--all", "--details", "show", "job"}));
  const std::multimap<std::string_view, std::string_view> starts = starts_in(listing);
  for (const Strings& row : rows) {
    const auto [first, end] = starts.equal_range(row[0]);
    if (first == end) continue;
    // If some text imitates its start, it is asked about alone.
    const bool is_doubtful = std::next(first) != end;
    const std::string alone =
        is_doubtful ? ask({"scontrol", "--all", "--details", "show", "job", row[1]}).value_or("") : "";
    const std::string_view own = is_doubtful ? alone : first->second;
    read_node_lines(past_value(past_value(own, "JobName", row[5]), "Account", row[4]),
                    contains(row[1], "_") ? row[1] : row[0], row[3], holdings);
  }
  return holdings;
}

Result<std::map<std::string, sched::NodeLoad>> loads_of_nodes(const std::vector<formats::Entry>& listing) {
  std::map<std::string, sched::NodeLoad> loads;
  for (const formats::Entry& node : listing) {
    if (node.head().key == "NodeName") loads[node.head().value] = load_of_node(node);
  }
  std::map<std::pair<std::string, std::string>, std::uint32_t> gpus_held;
  for (const Holding& holding : TRY(list_holdings())) {
    ++gpus_held[{holding.node, holding.job}];
    std::vector<sched::NodeLoad::Card>& cards = loads[holding.node].cards;
    if (holding.index < cards.size()) cards[holding.index].is_free = false;
  }
  for (const Strings& row : TRY(ask_squeue("JobID JobArrayID NodeList EndTime TimeLimit", {"--states=R,CG,CF"}))) {
    const std::string& job = contains(row[1], "_") ? row[1] : row[0];
    const std::optional<Time> until = row[4] == "UNLIMITED" ? std::nullopt : time_in(row[3]);
    for (const std::string& node : expand_host_list(row[2]).value_or(Strings()))
      loads[node].holders.push_back({.job = job, .gpus = gpus_held[{node, job}], .until = until});
  }
  return loads;
}

}  // namespace berth::engines::slurm
