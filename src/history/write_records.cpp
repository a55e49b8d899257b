#include "history/write_records.h"

#include <deque>
#include <map>

#include "history/batches.h"
#include "history/twins.h"
#include "model/record_merge.h"

namespace berth::history {
namespace {

// Rows are inserted in this order, so that their ids, which order the records of one second, follow the jobs' numbers.
struct ByNumber {
  bool operator()(const Record::Key& a, const Record::Key& b) const {
    return std::pair(std::get<0>(a).size(), a) < std::pair(std::get<0>(b).size(), b);
  }
};

using RecordsByKey = std::map<Record::Key, const Record*, ByNumber>;

struct RecordInRow {
  std::int64_t id = 0;
  const Record* record = nullptr;
};

class RecordWriter {
 public:
  RecordWriter(Connection& database, const RecordColumns& columns) : database_(database), columns_(columns) {}

  Result<Changes> write(std::span<const Record> records) {
    RecordsByKey arrivals = one_for_each_key(records);
    Changes changes;
    changes.added = TRY(insert_or_lock(arrivals));
    changes.updated = TRY(merge_into_stored(arrivals));
    changes.unchanged = records.size() - changes.added - changes.updated;
    TRY(insert_uses());
    return changes;
  }

 private:
  // One statement may not touch a row twice.
  RecordsByKey one_for_each_key(std::span<const Record> records) {
    RecordsByKey arrivals;
    for (const Record& record : records) {
      const auto [first, is_new] = arrivals.try_emplace(record.key(), &record);
      if (is_new) continue;
      Record merged = *first->second;
      if (merge_record(merged, record)) first->second = &merged_.emplace_back(std::move(merged));
    }
    return arrivals;
  }

  [[nodiscard]] BatchStatement insert_with(std::string_view on_conflict) const {
    return {.before = fmt::format("INSERT INTO records ({})", columns_.list("")),
            .row = placeholders(columns_.names().size()),
            .after = fmt::format("ON CONFLICT ({}) {}", kKeyColumns, on_conflict)};
  }

  // Takes the records that it inserts out of `arrivals`, and returns their number.
  Result<std::uint64_t> insert_or_lock(RecordsByKey& arrivals) {
    sys::SqlValues values;
    values.reserve(arrivals.size() * columns_.names().size());
    for (const auto& [key, record] : arrivals) columns_.write(*record, values);
    // An update whose condition fails still locks its row in PostgreSQL, which DO NOTHING would not.
    const BatchStatement insert =
        insert_with(fmt::format("DO UPDATE SET revision = records.revision WHERE 1 = 0 RETURNING {}, id", kKeyColumns));
    std::uint64_t inserted = 0;
    TRY(run_in_batches(database_, insert, values, [&](Columns row) {
      const auto arrival = arrivals.find(key_from(row));
      if (arrival == arrivals.end()) return;
      with_new_cards_.push_back({.id = to_number<std::int64_t>(row[kKeyWidth]).value_or(0), .record = arrival->second});
      arrivals.erase(arrival);
      ++inserted;
    }));
    return inserted;
  }

  // Returns the number of rows that it changed.
  Result<std::uint64_t> merge_into_stored(const RecordsByKey& arrivals) {
    if (arrivals.empty()) return 0;
    std::vector<const Record*> wanted;
    wanted.reserve(arrivals.size());
    for (const auto& [key, record] : arrivals) wanted.push_back(record);
    sys::SqlValues values;
    std::uint64_t changed = 0;
    for (auto& [id, stored] : TRY(select_twins(database_, columns_, wanted))) {
      const auto arrival = arrivals.find(stored.key());
      if (arrival == arrivals.end()) continue;
      const std::vector<Gpu> old_cards = stored.gpus;
      if (!merge_record(stored, *arrival->second)) continue;
      const Record& merged = merged_.emplace_back(std::move(stored));
      columns_.write(merged, values);
      ++changed;
      if (merged.gpus == old_cards) continue;
      TRY(database_.run("DELETE FROM uses WHERE record = ?1", {id}, {}));
      with_new_cards_.push_back({.id = id, .record = &merged});
    }
    const BatchStatement update = insert_with(fmt::format("DO UPDATE SET ({}, revision) = ({}, records.revision + 1)",
                                                          columns_.list(""), columns_.list("excluded.")));
    TRY(run_in_batches(database_, update, values));
    return changed;
  }

  Result<> insert_uses() {
    std::map<std::string, std::int64_t> card_ids;
    sys::SqlValues values;
    for (const auto& [id, record] : with_new_cards_) {
      std::int64_t place = 0;
      for (const Gpu& card : record->gpus) {
        std::int64_t& card_id = card_ids[encode(card)];
        if (card_id == 0) card_id = TRY(id_of(card));
        append(values, {id, place++, card_id, sql(record->moment())});
      }
    }
    return run_in_batches(database_, {.before = "INSERT INTO uses", .row = placeholders(4)}, values);
  }

  // Adds the card to its table if it is not there.
  Result<std::int64_t> id_of(const Gpu& card) {
    const sys::SqlValues values = row_of(card);
    static const std::string select =
        fmt::format("SELECT id FROM cards WHERE ({}) = {}", kCardColumns, placeholders(values.size()));
    std::int64_t id = 0;
    const auto keep = [&](Columns row) { id = to_number<std::int64_t>(row[0]).value_or(0); };
    TRY(database_.run(select, values, keep));
    if (id != 0) return id;
    // Another node may be adding the same card.
    TRY(database_.run(fmt::format("INSERT INTO cards ({}) VALUES {} ON CONFLICT DO NOTHING", kCardColumns,
                                  placeholders(values.size())),
                      values, {}));
    TRY(database_.run(select, values, keep));
    return id;
  }

  Connection& database_;
  const RecordColumns& columns_;
  std::deque<Record> merged_;  // SQL values and the other members point into these, so they must not move.
  std::vector<RecordInRow> with_new_cards_;
};

}  // namespace

Result<Changes> write_records(Connection& database, const RecordColumns& columns, std::span<const Record> records) {
  return RecordWriter(database, columns).write(records);
}

}  // namespace berth::history
