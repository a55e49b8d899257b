#include "history/sql_store.h"

#include <map>

#include "history/faults.h"
#include "history/rows.h"
#include "history/search.h"

namespace berth::history {
namespace {

using sys::SqlValues;

// "(?, ?), (?, ?)". With numbers, SQLite would take a time that grows with the square of their count.
std::string placeholders(std::size_t rows, std::size_t width) {
  return join(Strings(rows, fmt::format("({})", join(Strings(width, "?"), ", "))), ", ");
}

// So that rows' ids, which order the records of one second, follow the jobs' numbers.
struct ByNumber {
  bool operator()(const Record::Key& a, const Record::Key& b) const {
    return std::pair(std::get<0>(a).size(), a) < std::pair(std::get<0>(b).size(), b);
  }
};

// Each statement is a round trip to a server, so records go many at a time.
class SqlStore final : public Store {
 public:
  explicit SqlStore(std::unique_ptr<Connection> database) : database_(std::move(database)) {}

  Result<Changes> add(std::span<const Record> records) override {
    Changes changes;
    TRY(database_->transaction([&] { return add_all(records, changes); }));
    return changes;
  }

  Result<> publish(const std::string& cluster, std::span<const Record> records) override {
    return database_->transaction([&]() -> Result<> {
      Changes changes;
      TRY(database_->run("DELETE FROM records WHERE state = 'RUNNING' AND cluster = ?1", {cluster}, {}));
      return add_all(records, changes);
    });
  }

  Result<> find(const Query& query, const std::function<void(const Record&)>& each) override {
    return search(*database_, query, each);
  }

  Result<std::vector<Gpu>> cards(const GpuSelector& selector) override {
    std::vector<Gpu> found;
    for (const auto& [id, card] : TRY(cards_matching(*database_, selector))) found.push_back(card);
    return found;
  }

  Result<std::uint64_t> add_faults(std::span<const Fault> faults) override {
    Result<std::uint64_t> added = 0;
    if (!faults.empty())
      TRY(database_->transaction(
          [&] { return (added = insert_faults(*database_, faults)).map([](auto /*count*/) {}); }));
    return added;
  }

  Result<std::vector<Fault>> faults(Time since, Time until) override { return select_faults(*database_, since, until); }

  Result<std::uint64_t> prune(Time before, bool dry_run) override {
    const std::string old = "FROM records WHERE state != 'RUNNING' AND moment < ?1 AND coalesce(ended, moment) < ?1";
    std::uint64_t count = 0;
    TRY(database_->run("SELECT count(*) " + old, {sql(before)},
                       [&](Columns row) { count = to_number<std::uint64_t>(row[0]).value_or(0); }));
    if (dry_run) return count;
    TRY(database_->run("DELETE " + old, {sql(before)}, {}));
    TRY(database_->run(
        "DELETE FROM faults WHERE moment < ?1 AND moment < coalesce((SELECT min(moment) FROM records), ?1)",
        {sql(before)}, {}));
    return count;
  }

 private:
  // In only three sizes, since each different statement is prepared and kept.
  Result<> insert(std::string_view before, std::string_view after, std::size_t width, const SqlValues& values,
                  const Connection::RowHandler& each_row) {
    auto next = values.begin();
    for (const std::size_t rows : {256U, 16U, 1U}) {
      const auto size = static_cast<std::ptrdiff_t>(rows * width);
      if (values.end() - next < size) continue;
      const std::string statement = fmt::format("{} VALUES {} {}", before, placeholders(rows, width), after);
      for (; values.end() - next >= size; next += size) TRY(database_->run(statement, {next, next + size}, each_row));
    }
    return {};
  }

  Result<> add_all(std::span<const Record> records, Changes& changes) {
    // One statement may not touch a row twice. Writers that all go in the order of the keys cannot deadlock.
    std::map<Record::Key, const Record*, ByNumber> best;
    for (const Record& record : records) {
      const Record*& kept = best[record.key()];
      if (kept == nullptr || record.supersedes(*kept)) kept = &record;
    }
    SqlValues values;
    for (const auto& [key, record] : best) append(values, row_of(*record));
    std::vector<std::pair<std::int64_t, const Record*>> written;
    SqlValues revised;
    const std::string on_conflict = fmt::format(
        "ON CONFLICT ({0}) DO UPDATE SET ({1}, revision) = ({2}, records.revision + 1) "
        "WHERE excluded.completeness > records.completeness OR (excluded.completeness = records.completeness "
        "AND excluded.isolation = 'none' AND records.isolation LIKE 'cgroup%') RETURNING {0}, id, revision",
        kKeyColumns, kOtherColumns, qualified("excluded", kOtherColumns));
    TRY(insert(fmt::format("INSERT INTO records ({}, {})", kKeyColumns, kOtherColumns), on_conflict, kRecordWidth,
               values, [&](Columns row) {
                 const auto found = best.find({row[0], row[1], row[2], to_number<std::uint32_t>(row[3]).value_or(0),
                                               time_in(row[4]).value_or(Time()), row[5]});
                 const std::int64_t id = to_number<std::int64_t>(row[kKeyWidth]).value_or(0);
                 if (found != best.end()) written.emplace_back(id, found->second);
                 if (row[kKeyWidth + 1] != "0") revised.emplace_back(id);
               }));
    changes = {.added = written.size() - revised.size(),
               .updated = revised.size(),
               .unchanged = records.size() - written.size()};
    for (const sys::SqlValue& id : revised) TRY(database_->run("DELETE FROM uses WHERE record = ?1", {id}, {}));
    return add_uses(written);
  }

  Result<> add_uses(const std::vector<std::pair<std::int64_t, const Record*>>& written) {
    std::map<std::string, std::int64_t> known;
    SqlValues values;
    for (const auto& [id, record] : written) {
      std::int64_t place = 0;
      for (const Gpu& card : record->gpus) {
        std::int64_t& card_id = known[encode(card)];
        if (card_id == 0) card_id = TRY(id_of(card));
        append(values, {id, place++, card_id, sql(record->moment())});
      }
    }
    return insert("INSERT INTO uses", "", 4, values, {});
  }

  Result<std::int64_t> id_of(const Gpu& card) {
    const SqlValues values = row_of(card);
    static const std::string select =
        fmt::format("SELECT id FROM cards WHERE ({}) = {}", kCardColumns, placeholders(1, values.size()));
    std::int64_t id = 0;
    const auto keep = [&](Columns row) { id = to_number<std::int64_t>(row[0]).value_or(0); };
    TRY(database_->run(select, values, keep));
    if (id != 0) return id;
    // Another node may be adding the same card.
    TRY(insert(fmt::format("INSERT INTO cards ({})", kCardColumns), "ON CONFLICT DO NOTHING", values.size(), values,
               {}));
    TRY(database_->run(select, values, keep));
    return id;
  }

  std::unique_ptr<Connection> database_;
};

}  // namespace

std::unique_ptr<Store> store_in(std::unique_ptr<Connection> connection) {
  return std::make_unique<SqlStore>(std::move(connection));
}

}  // namespace berth::history
