#include "history/sqlite_store.h"

#include <array>
#include <map>

#include "sys/files.h"

namespace berth::history {
namespace {

using sys::Row;
using sys::SqlValue;
using sys::SqlValues;

// Times are Unix seconds. Unknown text is '' and an unknown number NULL, except in `cards`, whose rows must be
// comparable for uniqueness and so use -1. `moment` is the start or, for a job that never started, the end.
constexpr std::array kMigrations = {R"(
CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  job TEXT NOT NULL, engine TEXT NOT NULL, cluster TEXT NOT NULL, attempt INTEGER NOT NULL,
  moment INTEGER NOT NULL, host TEXT NOT NULL,
  user TEXT NOT NULL, name TEXT NOT NULL,
  state TEXT NOT NULL, exit_code INTEGER, signal INTEGER, reason TEXT NOT NULL,
  submitted INTEGER, started INTEGER, ended INTEGER, isolation TEXT NOT NULL,
  UNIQUE (job, engine, cluster, attempt, moment, host));
CREATE INDEX records_by_time ON records (moment);
CREATE INDEX records_by_user ON records (user, moment);
CREATE INDEX records_running ON records (cluster) WHERE state = 'RUNNING';
CREATE TABLE cards (
  id INTEGER PRIMARY KEY,
  uuid TEXT NOT NULL, host TEXT NOT NULL, gpu_index INTEGER NOT NULL, minor INTEGER NOT NULL, pci TEXT NOT NULL,
  model TEXT NOT NULL, memory INTEGER NOT NULL, simulated INTEGER NOT NULL,
  UNIQUE (uuid, host, gpu_index, minor, pci, model, memory, simulated));
CREATE TABLE uses (
  record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE, position INTEGER NOT NULL,
  card INTEGER NOT NULL, moment INTEGER NOT NULL,
  PRIMARY KEY (record, position)) WITHOUT ROWID;
CREATE INDEX uses_by_card ON uses (card, moment);
)"};

constexpr std::string_view kColumns =
    "job, engine, cluster, attempt, moment, host, user, name, state, exit_code, signal, reason, submitted, started, "
    "ended, isolation";
constexpr std::string_view kCardColumns = "uuid, host, gpu_index, minor, pci, model, memory, simulated";
constexpr std::string_view kEndedBefore = "state != 'RUNNING' AND moment < ?1 AND coalesce(ended, moment) < ?1";

SqlValue sql(Time time) { return time.time_since_epoch().count(); }
SqlValue sql(std::optional<Time> time) { return time ? sql(*time) : SqlValue(); }
SqlValue sql(std::optional<int> number) { return number ? SqlValue(std::int64_t{*number}) : SqlValue(); }

template <class T>
SqlValue or_minus_one(std::optional<T> number) {
  return number ? static_cast<std::int64_t>(*number) : std::int64_t{-1};
}

template <class T>
std::optional<T> column(const Row& row, int position) {
  const std::optional<std::int64_t> number = row.nullable_integer(position);
  if (!number || (std::is_unsigned_v<T> && *number < 0)) return std::nullopt;
  if constexpr (std::is_same_v<T, Time>) {
    return Time(Seconds(*number));
  } else {
    return static_cast<T>(*number);
  }
}

Record read_record(const Row& row) {
  const auto text = [&](int position) { return std::string(row.bytes(position)); };
  return {.engine = text(1),
          .cluster = text(2),
          .job = text(0),
          .attempt = column<std::uint32_t>(row, 3).value_or(0),
          .host = text(5),
          .user = text(6),
          .name = text(7),
          .outcome = {.state = parse_job_state(row.bytes(8)).value_or(JobState::kUnknown),
                      .exit_code = column<int>(row, 9),
                      .signal = column<int>(row, 10),
                      .reason = text(11)},
          .submitted = column<Time>(row, 12),
          .started = column<Time>(row, 13),
          .ended = column<Time>(row, 14),
          .isolation = text(15)};
}

bool is_settled(JobState state) { return has_ended(state) && state != JobState::kUnknown; }

// The WHERE clause of a search. Only numbers of our own making are ever written into it; users' text is bound.
class Conditions {
 public:
  void add(std::string condition, const SqlValues& values = {}) {
    parts_.push_back(std::move(condition));
    values_.insert(values_.end(), values.begin(), values.end());
  }
  [[nodiscard]] std::string text() const { return parts_.empty() ? "1" : join(parts_, " AND "); }
  [[nodiscard]] const SqlValues& values() const { return values_; }

 private:
  Strings parts_;
  SqlValues values_;
};

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(sys::Database database) : database_(std::move(database)) {}

  Result<Changes> add(std::span<const Record> records) override {
    Changes changes;
    TRY(database_.transaction([&] { return add_all(records, changes); }));
    return changes;
  }

  Result<> publish(const std::string& cluster, std::span<const Record> records) override {
    return database_.transaction([&]() -> Result<> {
      Changes changes;
      TRY(database_.run("DELETE FROM records WHERE state = 'RUNNING' AND cluster = ?", {cluster}));
      return add_all(records, changes);
    });
  }

  Result<> find(const Query& query, const std::function<void(const Record&)>& each) override {
    // One snapshot, so that every card that a record names is in `known`.
    TRY(database_.run("BEGIN"));
    Result<> result = search(query, each);
    database_.roll_back();
    return result;
  }

  Result<std::vector<Gpu>> cards(const GpuSelector& selector) override {
    std::vector<Gpu> found;
    Cards known = TRY(read_cards());
    for (auto& [id, card] : known) {
      if (selector.matches(card)) found.push_back(std::move(card));
    }
    return found;
  }

  Result<std::uint64_t> prune(Time before, bool dry_run) override {
    if (dry_run) {
      const auto count =
          TRY(database_.integer(fmt::format("SELECT count(*) FROM records WHERE {}", kEndedBefore), {sql(before)}));
      return static_cast<std::uint64_t>(count.value_or(0));
    }
    TRY(database_.run(fmt::format("DELETE FROM records WHERE {}", kEndedBefore), {sql(before)}));
    return static_cast<std::uint64_t>(database_.changed_rows());
  }

 private:
  using Cards = std::map<std::int64_t, Gpu>;

  Result<> add_all(std::span<const Record> records, Changes& changes) {
    for (const Record& record : records) TRY(add_one(record, changes));
    return {};
  }

  Result<> add_one(const Record& record, Changes& changes) {
    SqlValues values = {record.job, record.engine, record.cluster, record.attempt, sql(record.moment()), record.host};
    std::optional<std::int64_t> existing;
    bool supersedes = false;
    TRY(database_.run(
        "SELECT id, state FROM records WHERE (job, engine, cluster, attempt, moment, host) = (?, ?, ?, ?, ?, ?)",
        values, [&](const Row& row) {
          existing = row.integer(0);
          supersedes = !is_settled(parse_job_state(row.bytes(1)).value_or(JobState::kUnknown)) &&
                       is_settled(record.outcome.state);
        }));
    if (existing && !supersedes) {
      ++changes.unchanged;
      return {};
    }
    ++(existing ? changes.updated : changes.added);
    if (existing) TRY(database_.run("DELETE FROM records WHERE id = ?", {*existing}));

    const Outcome& outcome = record.outcome;
    values.insert(values.end(),
                  {record.user, record.name, to_string(outcome.state), sql(outcome.exit_code), sql(outcome.signal),
                   outcome.reason, sql(record.submitted), sql(record.started), sql(record.ended), record.isolation});
    static const std::string insert =
        fmt::format("INSERT INTO records ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", kColumns);
    TRY(database_.run(insert, values));
    const std::int64_t id = database_.last_row_id();
    std::int64_t position = 0;
    for (const Gpu& card : record.gpus) {
      const std::int64_t card_id = TRY(id_of(card));
      TRY(database_.run("INSERT INTO uses VALUES (?, ?, ?, ?)", {id, position++, card_id, sql(record.moment())}));
    }
    return {};
  }

  Result<std::int64_t> id_of(const Gpu& card) {
    static const std::string select =
        fmt::format("SELECT id FROM cards WHERE ({}) = (?, ?, ?, ?, ?, ?, ?, ?)", kCardColumns);
    static const std::string insert =
        fmt::format("INSERT INTO cards ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", kCardColumns);
    const SqlValues values = {card.uuid, card.host,  or_minus_one(card.index),  or_minus_one(card.minor),
                              card.pci,  card.model, or_minus_one(card.memory), std::int64_t{card.simulated ? 1 : 0}};
    if (const std::optional<std::int64_t> id = TRY(database_.integer(select, values))) return *id;
    TRY(database_.run(insert, values));
    return database_.last_row_id();
  }

  Result<Cards> read_cards() {
    Cards known;
    TRY(database_.run(fmt::format("SELECT {}, id FROM cards", kCardColumns), {}, [&](const Row& row) {
      known[row.integer(8)] = {.uuid = std::string(row.bytes(0)),
                               .index = column<std::uint32_t>(row, 2),
                               .minor = column<std::uint32_t>(row, 3),
                               .pci = std::string(row.bytes(4)),
                               .model = std::string(row.bytes(5)),
                               .memory = column<Bytes>(row, 6),
                               .simulated = row.integer(7) != 0,
                               .host = std::string(row.bytes(1))};
    }));
    return known;
  }

  static std::string ids_of(const Cards& known, const GpuSelector& selector) {
    Strings ids;
    for (const auto& [id, card] : known) {
      if (selector.matches(card)) ids.push_back(std::to_string(id));
    }
    return join(ids, ",");
  }

  static Conditions conditions_of(const Query& query, const Cards& known) {
    Conditions where;
    // '`' is the character after '_'.
    if (!query.job.empty())
      where.add("(job = ? OR (job > ? || '_' AND job < ? || '`'))", {query.job, query.job, query.job});
    if (query.gpu)
      where.add(fmt::format("id IN (SELECT record FROM uses WHERE card IN ({}))", ids_of(known, *query.gpu)));
    if (!query.user.empty()) where.add("user = ?", {query.user});
    if (!query.name.empty()) where.add("name = ?", {query.name});
    if (!query.host.empty()) {
      where.add(fmt::format("(host = ? OR EXISTS (SELECT 1 FROM uses WHERE record = records.id AND +card IN ({})))",
                            ids_of(known, {.host = query.host})),
                {query.host});
    }
    if (query.since) where.add("(state = 'RUNNING' OR coalesce(ended, moment) >= ?)", {sql(*query.since)});
    if (query.until) where.add("moment <= ?", {sql(*query.until)});
    Strings states;
    for (const JobState state : query.states) states.push_back(fmt::format("'{}'", to_string(state)));
    if (!states.empty()) where.add(fmt::format("state IN ({})", join(states, ",")));
    return where;
  }

  Result<> search(const Query& query, const std::function<void(const Record&)>& each) {
    Cards known = TRY(read_cards());
    const Conditions where = conditions_of(query, known);
    // Within one second, jobs are in the order of their ids.
    const std::string chosen =
        query.latest ? fmt::format("id IN (SELECT id FROM records WHERE {} ORDER BY moment DESC, id DESC LIMIT {})",
                                   where.text(), *query.latest)
                     : where.text();
    const std::string select = fmt::format(
        "SELECT {}, id FROM records WHERE {} ORDER BY moment, CAST(job AS INTEGER), length(job), job, attempt, id",
        kColumns, chosen);
    Result<> inner;
    TRY(database_.run(select, where.values(), [&](const Row& row) {
      if (!inner) return;
      Record record = read_record(row);
      inner = database_.run("SELECT card FROM uses WHERE record = ? ORDER BY position", {row.integer(16)},
                            [&](const Row& use) { record.gpus.push_back(known[use.integer(0)]); });
      if (inner) each(record);
    }));
    return inner;
  }

  sys::Database database_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_sqlite_store(const std::string& path, sys::Database::Access access,
                                                 Millis patience) {
  const bool writing = access == sys::Database::Access::kWrite;
  if (!writing && sys::exists(path)) {
    sys::Database database = TRY(sys::Database::open(path, access, patience));
    if (TRY(database.version(kMigrations.size())) > 0) return std::make_unique<SqliteStore>(std::move(database));
  }
  sys::Database database =
      TRY(sys::Database::open(writing ? path : ":memory:", sys::Database::Access::kWrite, patience));
  TRY(database.migrate(kMigrations));
  TRY(database.script("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 4194304"));
  return std::make_unique<SqliteStore>(std::move(database));
}

}  // namespace berth::history
