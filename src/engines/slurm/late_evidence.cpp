#include "engines/slurm/late_evidence.h"

#include "engines/slurm/allocation.h"
#include "engines/slurm/holders.h"

namespace berth::engines::slurm {
namespace {

Result<std::optional<Record>> stored_twin_of(const Record& record, history::Store& store) {
  for (Record& stored : TRY(history::find_all(store, {.job = record.own_number(), .host = record.host}))) {
    if (stored.key() == record.key()) return std::optional(std::move(stored));
  }
  return std::optional<Record>();
}

void copy_cards(const Record& from, Record& to) {
  to.gpus = from.gpus;
  if (!from.isolation.empty()) to.isolation = from.isolation;
  to.note = from.note;
}

}  // namespace

Result<history::Changes> add_keeping_evidence(history::Store& store, std::vector<Record> records) {
  for (Record& record : records) {
    if (!record.is_provisional()) continue;
    const std::optional<Record> stored = TRY(stored_twin_of(record, store));
    if (stored && !stored->is_provisional()) copy_cards(*stored, record);
  }
  history::Changes changes = TRY(store.add(records));
  if (changes.unchanged == 0) return changes;
  std::vector<Record> corrected;
  for (const Record& record : records) {
    if (record.engine != "slurm" || record.is_provisional()) continue;
    std::optional<Record> stored = TRY(stored_twin_of(record, store));
    if (!stored || !stored->is_provisional()) continue;
    copy_cards(record, *stored);
    corrected.push_back(*std::move(stored));
  }
  if (!corrected.empty()) changes.updated += TRY(store.add(corrected)).updated;
  return changes;
}

Result<std::uint64_t> complete_cards_from_controller(history::Store& store, const history::Spool& spool) {
  std::vector<Record> doubtful;
  for (const Record& running : spool.running_here()) {
    if (!running.may_lack_cards()) continue;
    std::optional<Record> stored = TRY(stored_twin_of(running, store));
    if (stored && stored->may_lack_cards()) doubtful.push_back(*std::move(stored));
  }
  if (doubtful.empty()) return 0;
  const std::vector<Holding> holdings = TRY(list_holdings());
  std::vector<Record> settled;
  for (Record& record : doubtful) {
    // If its Epilog has run meanwhile, the controller may have been speaking of its next attempt.
    const std::vector<history::Spooled> open = spool.open_records(record.own_number(), record.host);
    if (open.empty() || open.back().record.key() != record.key()) continue;
    std::vector<std::uint32_t> indices;
    for (const Holding& holding : holdings) {
      if (holding.node == record.host && (holding.job == record.job || holding.job == record.own_number()))
        indices.push_back(holding.index);
    }
    if (indices.empty()) continue;
    take_controller_indices(record, indices, facts_of_node(record.host, Seconds(10)));
    settled.push_back(std::move(record));
  }
  return TRY(store.add(settled)).updated;
}

}  // namespace berth::engines::slurm
