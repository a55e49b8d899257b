// Joining the records that the nodes of one job have written, for whoever reads history.
#include <algorithm>
#include <map>

#include "model/record.h"
#include "model/record_fields.h"
#include "model/record_version1.h"

namespace berth {
namespace {

// Ids wrap, so an id and an attempt are not enough.
bool is_other_node_of(const Record& first, const Record& other) {
  // Where every run is attempt 0, only their overlap in time tells the nodes of one run from a later run.
  if (!version1::counts_reruns(first))
    return first.started && other.started && first.host != other.host &&
           other.started <= first.ended.value_or(other.moment());
  const auto has_host = [&](const Gpu& card) { return card.host == other.host; };
  return other.moment() - first.moment() < std::chrono::days(1) && !other.host.empty() && first.host != other.host &&
         std::ranges::none_of(first.gpus, has_host);
}

// The use of two nodes' cards together.
GpuUsage joint_usage(const Record& a, const Record& b) {
  if (a.gpus.empty()) return b.usage;
  if (b.gpus.empty()) return a.usage;
  GpuUsage both{.peak_memory = std::max(a.usage.peak_memory, b.usage.peak_memory)};
  if (a.usage.joules && b.usage.joules) both.joules = *a.usage.joules + *b.usage.joules;
  if (a.usage.utilisation && b.usage.utilisation)
    both.utilisation = ((*a.usage.utilisation * a.gpus.size()) + (*b.usage.utilisation * b.gpus.size())) /
                       (a.gpus.size() + b.gpus.size());
  return both;
}

// A job is confined only if it is on every node where it has cards.
std::string joint_isolation(const Record& a, const Record& b) {
  if (a.gpus.empty() && !b.gpus.empty()) return b.isolation;
  if (b.gpus.empty() && !a.gpus.empty()) return a.isolation;
  if (a.isolation_kind() == Isolation::kNone) return a.isolation;
  if (b.isolation_kind() == Isolation::kNone || b.isolation_kind() == Isolation::kUnknown) return b.isolation;
  return a.isolation;
}

void add_node(Record& whole, Record node) {
  if (node.progress() > whole.progress())
    std::tie(whole.job, whole.raw_job, whole.name, whole.name_predates_outcome, whole.outcome, whole.submitted) =
        std::tie(node.job, node.raw_job, node.name, node.name_predates_outcome, node.outcome, node.submitted);
  for_each_record_field([&](const auto& field) {
    if (field.is_job_wide && !is_known(field.of(whole))) field.of(whole) = field.of(node);
  });
  whole.isolation = joint_isolation(whole, node);
  whole.usage = joint_usage(whole, node);
  whole.host.clear();
  whole.ended = std::max(whole.ended, node.ended);
  whole.add_note(node.note);
  append(whole.caveats, std::move(node.caveats));
  std::erase_if(node.gpus, [&](const Gpu& card) { return std::ranges::count(whole.gpus, card) > 0; });
  append(whole.gpus, std::move(node.gpus));
  std::ranges::stable_sort(whole.gpus, {}, &Gpu::host);
}

}  // namespace

std::vector<Record> join_nodes(std::vector<Record> records) {
  std::vector<Record> joined;
  std::map<std::tuple<std::string, std::string, std::string, std::uint32_t>, std::size_t> latest;
  for (Record& record : records) {
    const auto [at, is_new] =
        latest.try_emplace({record.own_number(), record.engine, record.cluster, record.attempt}, joined.size());
    if (!is_new && is_other_node_of(joined[at->second], record)) {
      add_node(joined[at->second], std::move(record));
    } else {
      at->second = joined.size();
      joined.push_back(std::move(record));
    }
  }
  return joined;
}

}  // namespace berth
