#include "engines/slurm/import/records.h"

namespace berth::engines::slurm {
namespace {

void place_cards(Record& record, const LogOrigin& origin) {
  bool assumes = false;
  for (Gpu& card : record.gpus) {
    for (const Gpu& today : origin.assumed_cards.value_or(std::vector<Gpu>())) {
      if (!card.uuid.empty() || today.minor != card.minor || today.host != origin.host) continue;
      card = today;
      assumes = true;
    }
    card.host = origin.host;
  }
  if (assumes) record.note += "; its cards are assumed to have had the minor numbers that they had at the import";
}

}  // namespace

Result<std::vector<Record>> records_from_log(const formats::slurm::SlurmdLog& log, const LogOrigin& origin,
                                             history::Store& store, const std::function<void()>& after_each) {
  constexpr Seconds kSlack{60};
  std::vector<Record> fresh;
  for (Record& record : log.records()) {
    record.host = origin.host;
    record.cluster = origin.cluster;
    place_cards(record, origin);
    bool is_recorded = false;
    for (const Record& other : TRY(history::find_all(
             store, {.job = record.job, .since = record.moment() - kSlack, .until = record.moment() + kSlack}))) {
      if (other.engine != "slurm" || other.host != record.host || other.own_number() != record.job) continue;
      is_recorded = is_recorded || other.key() != record.key();
      if (other.key() != record.key() || other.name.empty()) continue;
      // `sync` has completed an earlier import, and this one may know the cards.
      Record better = other;
      std::tie(better.gpus, better.note, better.caveats) = std::tie(record.gpus, record.note, record.caveats);
      record = std::move(better);
    }
    if (!is_recorded) fresh.push_back(std::move(record));
    after_each();
  }
  return fresh;
}

}  // namespace berth::engines::slurm
