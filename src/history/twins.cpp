#include "history/twins.h"

#include "history/batches.h"

namespace berth::history {

Result<std::map<std::int64_t, Record>> select_twins(Connection& database, const RecordColumns& columns,
                                                    std::span<const Record* const> records) {
  sys::SqlValues keys;
  for (const Record* const record : records) append(keys, key_row_of(*record));
  // PostgreSQL takes a parameter in VALUES for text. CROSS JOIN makes SQLite start from the keys.
  const BatchStatement select{
      .before = fmt::format("SELECT {}, r.id, u.place, {} FROM (", columns.list("r."), qualified("c", kCardColumns)),
      .row = "(?, ?, ?, CAST(? AS BIGINT), CAST(? AS BIGINT), ?)",
      .after = fmt::format(") AS k CROSS JOIN records r LEFT JOIN uses u ON u.record = r.id "
                           "LEFT JOIN cards c ON c.id = u.card "
                           "WHERE ({}) = (k.column1, k.column2, k.column3, k.column4, k.column5, k.column6)",
                           qualified("r", kKeyColumns))};
  const std::size_t width = columns.names().size();
  std::map<std::int64_t, Record> twins;
  // There is a row for each card of each record, in no order.
  TRY(run_in_batches(database, select, keys, [&](Columns row) {
    const auto [twin, is_new] = twins.try_emplace(to_number<std::int64_t>(row[width]).value_or(0));
    if (is_new) twin->second = columns.read(row);
    const std::optional<std::size_t> place = to_number<std::size_t>(row[width + 1]);
    if (!place) return;
    std::vector<Gpu>& cards = twin->second.gpus;
    if (cards.size() <= *place) cards.resize(*place + 1);
    cards[*place] = card_from(row.subspan(width + 2));
  }));
  return twins;
}

}  // namespace berth::history
