#include "engines/slurm/late_evidence.h"

#include "engines/slurm/allocation.h"
#include "engines/slurm/holders.h"

namespace berth::engines::slurm {

Result<std::uint64_t> complete_cards_from_controller(history::Store& store, const history::Spool& spool) {
  const auto has_all_cards = [](const Record& record) { return !record.may_lack_cards(); };
  std::vector<Record> running = spool.running_here();
  std::erase_if(running, has_all_cards);
  std::vector<Record> doubtful = TRY(store.twins_of(running));
  std::erase_if(doubtful, has_all_cards);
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
