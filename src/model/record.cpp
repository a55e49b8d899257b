#include "model/record.h"

#include <algorithm>
#include <map>

namespace berth {
namespace {

// Ids wrap, so an id and an attempt are not enough.
bool is_other_node_of(const Record& first, const Record& other) {
  // Grid Engine does not count reruns, and starts a parallel job's tasks on a host whenever it is asked to.
  if (first.engine == "sge")
    return first.started && other.started && first.host != other.host &&
           other.started <= first.ended.value_or(other.moment());
  const auto has_host = [&](const Gpu& card) { return card.host == other.host; };
  return other.moment() - first.moment() < std::chrono::days(1) && !other.host.empty() && first.host != other.host &&
         std::ranges::none_of(first.gpus, has_host);
}

// Of two nodes' cards together.
GpuUsage joint_usage(const Record& a, const Record& b) {
  if (a.gpus.empty() || b.gpus.empty()) return a.gpus.empty() ? b.usage : a.usage;
  GpuUsage both{.peak_memory = std::max(a.usage.peak_memory, b.usage.peak_memory)};
  if (a.usage.joules && b.usage.joules) both.joules = *a.usage.joules + *b.usage.joules;
  if (a.usage.utilisation && b.usage.utilisation)
    both.utilisation = ((*a.usage.utilisation * a.gpus.size()) + (*b.usage.utilisation * b.gpus.size())) /
                       (a.gpus.size() + b.gpus.size());
  return both;
}

// A job is confined only if it is on every node where it has cards.
std::string joint_isolation(const Record& a, const Record& b) {
  if (a.gpus.empty() != b.gpus.empty()) return a.gpus.empty() ? b.isolation : a.isolation;
  if (a.isolation == "none" || b.isolation == "none") return "none";
  return b.isolation.empty() ? "" : a.isolation;
}

}  // namespace

int Record::completeness() const {
  int stage = 3;
  if (!has_ended(outcome.state)) stage = 0;
  if (outcome.state == JobState::kUnknown) stage = ended ? 2 : 1;
  const bool knows_cards =
      !is_provisional() && std::ranges::none_of(gpus, [](const Gpu& card) { return card.uuid.empty(); });
  return (4 * stage) + (name.empty() ? 0 : 2) + (knows_cards ? 1 : 0);
}

bool Record::supersedes(const Record& stored) const {
  if (completeness() != stored.completeness()) return completeness() > stored.completeness();
  return isolation == "none" && stored.isolation.starts_with("cgroup");
}

void Record::add_note(const std::string& sentence) {
  if (!contains(note, sentence)) note += (note.empty() ? "" : "; ") + sentence;
}

std::vector<Record> join_nodes(std::vector<Record> records) {
  std::vector<Record> joined;
  std::map<std::tuple<std::string, std::string, std::string, std::uint32_t>, std::size_t> latest;
  for (Record& record : records) {
    const auto [at, is_new] =
        latest.try_emplace({record.own_number(), record.engine, record.cluster, record.attempt}, joined.size());
    if (is_new || !is_other_node_of(joined[at->second], record)) {
      at->second = joined.size();
      joined.push_back(std::move(record));
      continue;
    }
    Record& whole = joined[at->second];
    if (record.completeness() / 2 > whole.completeness() / 2)
      std::tie(whole.job, whole.raw_job, whole.name, whole.outcome, whole.submitted) =
          std::tie(record.job, record.raw_job, record.name, record.outcome, record.submitted);
    whole.isolation = joint_isolation(whole, record);
    whole.usage = joint_usage(whole, record);
    whole.host.clear();
    whole.ended = std::max(whole.ended, record.ended);
    whole.add_note(record.note);
    std::erase_if(record.gpus, [&](const Gpu& card) { return std::ranges::count(whole.gpus, card) > 0; });
    append(whole.gpus, std::move(record.gpus));
    std::ranges::stable_sort(whole.gpus, {}, &Gpu::host);
  }
  return joined;
}

void Tally::add(Tally other) {
  completed += other.completed;
  not_completed += other.not_completed;
  append(examples, std::move(other.examples));
}

}  // namespace berth
