#include <map>

#include "base/host_list.h"
#include "check/site_rules.h"
#include "formats/slurm/gres.h"

namespace berth::check {
namespace {

constexpr Chapter kAgreementChapter = R"rules(
# slurm.conf against gres.conf
== too-few-gpus
gres.conf gives a node less than slurm.conf declares, so the node is drained: "count reported lower than configured".
-- slurm.conf
 GresTypes=gpu
 NodeName=n1 Gres=gpu:4
-- gres.conf
-Name=gpu File=/dev/nvidia[0-1]
+Name=gpu File=/dev/nvidia[0-3]
== undeclared-gpus
gres.conf lists GPUs that the node's `Gres=` does not declare. No job can ask for them, and every job can open them,
since Slurm confines only the devices that it schedules.
-- slurm.conf
 GresTypes=gpu
-NodeName=n1
+NodeName=n1 Gres=gpu:4
-- gres.conf
 NodeName=n1 Name=gpu File=/dev/nvidia[0-3]
== gpu-type-differs
The two files must give a card the same type, in the same letter case. Otherwise the node is drained, or requests for
the type are refused.
-- slurm.conf
 GresTypes=gpu
-NodeName=n1 Gres=gpu:A100:4
+NodeName=n1 Gres=gpu:a100:4
-- gres.conf
 Name=gpu Type=a100 File=/dev/nvidia[0-3]
== bad-cores
`Cores` counts Slurm's cores from 0, socket by socket. It does not take the thread numbers that `nvidia-smi topo -m`
prints. From Slurm 24.11 it must hold whole sockets.
-- slurm.conf
 GresTypes=gpu
 NodeName=n1 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:1
-- gres.conf
-Name=gpu File=/dev/nvidia0 Cores=0-7,16-23
+Name=gpu File=/dev/nvidia0 Cores=0-7
== unknown-node
A partition or a gres.conf record names a node that slurm.conf does not define. With such a partition slurmctld stops;
such a record is never read.
-- slurm.conf
 NodeName=n[01-02]
-PartitionName=all Nodes=n[1-2]
+PartitionName=all Nodes=n[01-02]
== index-is-not-device
Slurm numbers a node's GPUs by their place in its lists, and gives an unconfined job that number in
`CUDA_VISIBLE_DEVICES`. With a card left out or out of order, it is another card's. The driver counts from 0.
-- slurm.conf
 GresTypes=gpu
 NodeName=n1 Gres=gpu:4
-- gres.conf
-Name=gpu File=/dev/nvidia[1-4]
+Name=gpu File=/dev/nvidia[0-3]
)rules";

// Nodes of one line that have the same records.
struct AlikeNodes {
  const slurm::SlurmConf* conf = nullptr;
  const slurm::NodeLine* line = nullptr;
  slurm::GresRecords records;
  Strings names;

  [[nodiscard]] std::string who() const { return shorten(compress_host_list(names), 80); }
  [[nodiscard]] Span declaration() const { return line->declaration(); }
};

Span type_or_start(const slurm::GresRecord& record) {
  return record.type.empty() ? record.line->head().key_span : place_of(record.line->find("Type"));
}

void check_types(const AlikeNodes& nodes, const slurm::NodeCards& cards, Findings& out) {
  const bool declares_types =
      std::ranges::any_of(nodes.line->gres, [](const Gres& each) { return each.name == "gpu" && !each.type.empty(); });
  for (const slurm::Card& card : cards.cards) {
    const std::string_view type = card.record->type;
    if (type.empty() || std::ranges::count(nodes.line->gres, type, &Gres::type) > 0) continue;
    out.warn("gpu-type-differs", type_or_start(*card.record),
             "the type {} is {} in the Gres= of {}, so requests for it are refused", type,
             declares_types ? "in another letter case" : "missing", nodes.who())
        .related(nodes.declaration(), "declared here")
        .help("write the same type in both files: Gres=gpu:{}:COUNT", type);
  }
}

void report_missing(const AlikeNodes& nodes, const slurm::NodeCards& cards, Span start, Findings& out) {
  if (!cards.ignored.empty()) {
    const slurm::GresRecord& record = *cards.ignored.front().record;
    out.error("gpu-type-differs", type_or_start(record),
              "{} will be drained: slurm.conf declares {} there, but these cards have {}", nodes.who(),
              slurm::format_gres(cards.missing),
              record.type.empty() ? "no type" : fmt::format("the type {}", record.type))
        .related(nodes.declaration(), "declared here")
        .help("give each type the same name and count in both files");
    return;
  }
  out.error("too-few-gpus", nodes.declaration(),
            "{} will be drained: slurm.conf declares {} there, but gres.conf gives {}", nodes.who(),
            count_of(count_gres(nodes.line->gres, "gpu"), "GPU"), cards.cards.size())
      .related(cards.cards.empty() ? start : cards.cards.back().record->file->span,
               cards.cards.empty() ? "no GPU record here is for these nodes" : "the last of them")
      .help("list every card in gres.conf, or lower the count in Gres=");
}

// A plain line also reaches the nodes that have no cards, where slurmd only logs it.
bool is_meant_for(const AlikeNodes& nodes, const slurm::GresRecord& record, const Site& site) {
  if (record.line->find("NodeName") != nullptr || nodes.conf->first_gpus() == nullptr) return true;
  return std::ranges::any_of(site.listing, [&](const Entry& listed) {
    return listed.head().value == nodes.names.front() && contains(listed.value("Gres"), "gpu");
  });
}

void report_undeclared(const AlikeNodes& nodes, const slurm::NodeCards& cards, const Site& site, Findings& out) {
  const slurm::Card& card = cards.ignored.front();
  if (cards.cards.empty()) {
    out.add(warning_if(is_meant_for(nodes, *card.record, site)), "undeclared-gpus", nodes.declaration(),
            "gres.conf lists {} for {}, but this line declares none", count_of(cards.ignored.size(), "GPU"),
            nodes.who())
        .related(card.record->file->span, "listed here")
        .help("add Gres=gpu:{}{}; if there are no cards, start gres.conf's lines with NodeName=",
              card.record->type.empty() ? "" : std::string(card.record->type) + ":", cards.ignored.size());
  } else if (std::ranges::count(cards.cards, card.file, &slurm::Card::file) == 0) {
    out.warn("undeclared-gpus", card.record->file->span,
             "gres.conf lists {} for {}, but slurm.conf declares {}, so {} is open to every job",
             count_of(cards.cards.size() + cards.ignored.size(), "GPU"), nodes.who(), cards.cards.size(), card.file)
        .related(nodes.declaration(), "declared here")
        .help("raise the count in Gres=");
  }
}

void check_detected(const AlikeNodes& nodes, const Setting& method, Findings& out) {
  const auto names_these = [](const slurm::GresRecord* record) {
    return record->line->head().is("NodeName") &&
           (record->name == "gpu" || record->line->find("AutoDetect") != nullptr);
  };
  if (nodes.line->find("Gres") == nullptr && nodes.conf->config.is_whole() &&
      (nodes.conf->first_gpus() == nullptr || std::ranges::any_of(nodes.records, names_these))) {
    out.warn("undeclared-gpus", nodes.declaration(),
             "{} has no Gres=, and AutoDetect does not declare GPUs: it only checks those that slurm.conf does",
             nodes.who())
        .related(method.span, "set here")
        .help("add Gres=gpu:COUNT; `slurmd -C` or `berth gpus` on the node gives the count");
  }
  for (const Gres& gres : nodes.line->gres) {
    if (lower(method.value) != "nvidia" || !slurm::is_mig_type(gres.type)) continue;
    out.error("bad-autodetect", method.span, "AutoDetect=nvidia finds no MIG instances, which {} declares", nodes.who())
        .related(nodes.declaration(), "declared here")
        .help("use AutoDetect=nvml");
  }
}

void check_other_resources(const AlikeNodes& nodes, Findings& out) {
  std::map<std::string_view, std::pair<std::uint64_t, const slurm::GresRecord*>> given;
  for (const slurm::GresRecord* const record : nodes.records) {
    if (!is_among(record->name, "mps shard")) continue;
    given[record->name] = {given[record->name].first + record->count, record};
  }
  for (const auto& [name, listed] : given) {
    const std::uint64_t declared = count_gres(nodes.line->gres, name);
    const Span place = listed.second->line->head().key_span;
    if (declared > listed.first) {
      out.error("too-few-gpus", nodes.declaration(),
                "{} will be drained: slurm.conf declares {} {} there, but gres.conf gives {}", nodes.who(), declared,
                name, listed.first)
          .related(place, "Count is for the whole record, not for each of its files")
          .help("make the counts agree");
    } else if (declared < listed.first && count_gres(nodes.line->gres, "gpu") > 0 &&
               !contains(value_of(nodes.line->find("Gres")), declared == 0 ? name : "\n")) {
      out.warn("undeclared-gpus", nodes.declaration(), "gres.conf gives {} {} to {}, but slurm.conf declares {}",
               listed.first, name, nodes.who(), declared)
          .related(place, "listed here")
          .help("add {}:{} to Gres=", name, listed.first);
    }
  }
}

void check_cores(const AlikeNodes& nodes, const Setting& cores, const Site& site, Findings& out) {
  const slurm::NodeLine& line = *nodes.line;
  const std::uint32_t total = line.cores.value_or(line.cpus);
  const std::uint32_t in_socket = std::max(1U, total / line.sockets);
  const bool is_stated = line.cores || line.find("CPUs") != nullptr;
  std::map<std::uint32_t, std::uint32_t> ranges;
  std::string text = cores.value;
  std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
  for (const std::string_view item : split(text, ',')) {
    const auto first = to_number<std::uint32_t>(cut(item, '-').first);
    const auto last = contains(item, "-") ? to_number<std::uint32_t>(cut(item, '-').second) : first;
    if (!first || !last || *last < *first) {
      out.error("bad-cores", cores.span, "{} is not a core or a range of cores", quote(item))
          .help("write it as 0-7,16-23");
      return;
    }
    if (is_stated && *last >= total) {
      out.error("bad-cores", cores.span, "{} has no core {}: its cores are 0-{}", nodes.who(), *last, total - 1)
          .related(line.line->head().span, "defined here")
          .help("count cores, not threads; the first socket is Cores=0-{}", in_socket - 1);
      return;
    }
    ranges[*first] = *last;
  }
  const auto splits_socket = [&](const auto& range) {
    const auto before = ranges.lower_bound(range.first);
    const bool joins_before = before != ranges.begin() && std::prev(before)->second + 1 == range.first;
    return (range.first % in_socket != 0 && !joins_before) ||
           ((range.second + 1) % in_socket != 0 && !ranges.contains(range.second + 1));
  };
  if (line.cores && site.release.value_or(2411) >= 2411 && std::ranges::any_of(ranges, splits_socket)) {
    out.add(error_if(site.release.has_value()), "bad-cores", cores.span,
            "from Slurm 24.11 these must be whole sockets, and those of {} have {} each", nodes.who(),
            count_of(in_socket, "core"))
        .related(line.line->head().span, "defined here")
        .help("Slurm numbers cores socket by socket, whatever the kernel does: the first is Cores=0-{}", in_socket - 1);
  }
}

void check_order(const AlikeNodes& nodes, const slurm::NodeCards& cards, const Site& site, Findings& out) {
  const bool is_open = site.cgroup && !is_yes(site.cgroup->find("ConstrainDevices"));
  for (std::size_t index = 0; index < cards.cards.size(); ++index) {
    const slurm::Card& card = cards.cards[index];
    if (!card.file.starts_with("/dev/nvidia") || card.record->is_one_device() ||
        card.file == fmt::format("/dev/nvidia{}", index))
      continue;
    out.add(warning_if(is_open), "index-is-not-device", card.record->file->span, "on {}, Slurm's GPU {} is {}{}",
            nodes.who(), index, card.file, is_open ? ", so an unconfined job uses another card than it was given" : "")
        .help("list every card from /dev/nvidia0 upwards, with the types in the order of Gres=");
    return;
  }
}

void check_alike(const AlikeNodes& nodes, const Site& site, const slurm::GresConf& gres, Findings& out) {
  const bool ignores_gpus = nodes.line->gres.empty() && contains(lower(value_of(nodes.line->find("Gres"))), "gpu");
  const auto is_in_doubt = [](const slurm::GresRecord* record) {
    return !record->is_known || (lower(record->name) == "gpu" && record->name != "gpu");
  };
  if (!nodes.line->gres_is_known || ignores_gpus || std::ranges::any_of(nodes.records, is_in_doubt)) return;
  const slurm::NodeCards cards = slurm::match_cards(nodes.line->gres, nodes.records);
  const Setting* const method = slurm::autodetect_of(nodes.records);
  for (const slurm::GresRecord* const record : nodes.records) {
    const Setting* const cores = record->line->find(record->line->find("Cores") != nullptr ? "Cores" : "CPUs");
    if (cores != nullptr && !nodes.line->gres.empty() && !nodes.conf->config.is_template)
      check_cores(nodes, *cores, site, out);
    // That has a rule of its own.
    if (record->name == "gpu" && record->file == nullptr && method == nullptr) return;
  }
  check_other_resources(nodes, out);
  check_types(nodes, cards, out);
  if (method == nullptr && cards.missing.empty()) check_order(nodes, cards, site, out);
  if (method != nullptr) check_detected(nodes, *method, out);
  if (!cards.missing.empty() && gres.config.is_whole() && (method == nullptr || !cards.ignored.empty())) {
    report_missing(nodes, cards, gres.config.start(), out);
  } else if (!cards.ignored.empty() && cards.missing.empty()) {
    report_undeclared(nodes, cards, site, out);
  }
}

void check_named_nodes(const slurm::SlurmConf& conf, const slurm::GresConf& gres, Findings& out) {
  std::map<const slurm::GresRecord*, std::pair<Strings, bool>> strangers;
  for (const auto& [node, records] : gres.for_node) {
    for (const slurm::GresRecord* const record : records) {
      if (conf.line_of_node.contains(node)) {
        strangers[record].second = true;
      } else {
        strangers[record].first.push_back(node);
      }
    }
  }
  for (auto& [record, found] : strangers) {
    auto& [unknown, has_known] = found;
    if (unknown.empty()) continue;
    std::ranges::sort(unknown);
    out.add(warning_if(!has_known), "unknown-node", place_of(record->line->find("NodeName")),
            "slurm.conf defines no node {}", shorten(compress_host_list(unknown), 80))
        .help("use the names of slurm.conf's NodeName=, with the same zeros and domain");
  }
}

void check_agreement(const Site& site, Findings& out) {
  if (!site.slurm || !site.gres) return;
  const slurm::SlurmConf& conf = *site.slurm;
  if (conf.config.is_whole() && conf.find("MaxNodeCount") == nullptr && !conf.node_lines.empty())
    check_named_nodes(conf, *site.gres, out);
  for (const slurm::NodeLine& line : conf.node_lines) {
    std::map<slurm::GresRecords, std::size_t> place_of_records;
    std::vector<AlikeNodes> groups;
    for (const std::string& name : line.names) {
      const auto [at, is_new] = place_of_records.emplace(site.gres->records_of(name), groups.size());
      if (is_new) groups.push_back({.conf = &conf, .line = &line, .records = at->first});
      groups[at->second].names.push_back(name);
    }
    for (const AlikeNodes& nodes : groups) {
      if (!site.gres->config.is_fragment) check_alike(nodes, site, *site.gres, out);
    }
  }
}

}  // namespace

SiteRules agreement_rules() { return {.chapter = kAgreementChapter, .check = check_agreement}; }

}  // namespace berth::check
