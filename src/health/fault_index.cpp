#include "health/fault_index.h"

#include <algorithm>
#include <set>

namespace berth::health {
namespace {

bool befell(const Record& job, const Fault& fault) {
  const JobState state = job.outcome.state;
  if (!job.started || fault.time < *job.started) return false;
  // Times are whole seconds, so a fault in a job's first one may be that of the job before.
  if (fault.time == *job.started && state == JobState::kCompleted) return false;
  if (!job.ended) return state == JobState::kRunning;
  const bool went_wrong = is_failure(state) || state == JobState::kRequeued;
  return fault.time <= *job.ended || (went_wrong && fault.since <= *job.ended + Seconds(1));
}

}  // namespace

FaultIndex::FaultIndex(std::vector<Fault> faults) : faults_(without_echoes(std::move(faults))) {
  for (std::size_t i = 0; i < faults_.size(); ++i) {
    if (!faults_[i].uuid.empty()) by_card_[faults_[i].uuid].push_back(i);
    by_card_[faults_[i].host + " " + faults_[i].pci].push_back(i);
  }
}

Result<FaultIndex> FaultIndex::read(history::Store& store, std::optional<Time> since, std::optional<Time> until) {
  return FaultIndex(TRY(store.faults(since.value_or(Time()), until ? *until + kLongestDoubt : Time::max())));
}

std::vector<Fault> FaultIndex::of(const Record& record) const {
  if (faults_.empty()) return {};
  std::set<std::size_t> found;
  for (const Gpu& card : record.gpus) {
    for (const std::string& key : {card.uuid, card.parent, card.host + " " + card.pci}) {
      const auto list = by_card_.find(key);
      if (list == by_card_.end()) continue;
      auto at =
          std::ranges::lower_bound(list->second, record.moment(), {}, [&](std::size_t i) { return faults_[i].time; });
      for (; at != list->second.end() && (!record.ended || faults_[*at].time <= *record.ended + kLongestDoubt); ++at) {
        if (faults_[*at].is_of(card) && befell(record, faults_[*at])) found.insert(*at);
      }
    }
  }
  std::vector<Fault> faults;
  faults.reserve(found.size());
  for (const std::size_t i : found) faults.push_back(faults_[i]);
  return faults;
}

Result<> add_faults(history::Store& store, std::span<Record> records) {
  if (records.empty()) return {};
  const bool all_ended = std::ranges::all_of(records, [](const Record& each) { return each.ended.has_value(); });
  const FaultIndex index =
      TRY(FaultIndex::read(store, std::ranges::min_element(records, {}, &Record::moment)->moment(),
                           all_ended ? std::ranges::max_element(records, {}, &Record::ended)->ended : std::nullopt));
  for (Record& record : records) record.faults = index.of(record);
  return {};
}

Result<std::vector<Record>> holders_of(history::Store& store, const Fault& fault) {
  // More jobs than share one card at a time. Without a limit, the search would read all that the card has ever run.
  constexpr std::size_t kMostHolders = 16;
  const GpuSelector card = fault.pci.empty() ? GpuSelector{.uuid_prefix = lower(fault.uuid)}
                                             : GpuSelector{.pci = fault.pci, .host = fault.host};
  std::vector<Record> jobs = TRY(history::find_all(store, {.gpu = card, .until = fault.time, .latest = kMostHolders}));
  const FaultIndex index({fault});
  std::erase_if(jobs, [&](const Record& job) { return index.of(job).empty(); });
  return jobs;
}

}  // namespace berth::health
