#include "history/search.h"

#include <algorithm>
#include <unordered_map>

#include "history/schema.h"

namespace berth::history {
namespace {

// About the table "records r".
class Conditions {
 public:
  // Each {0} in the condition stands for the value.
  void add(std::string_view condition, sys::SqlValue value) {
    values.push_back(value);
    add(fmt::format(fmt::runtime(condition), fmt::format("?{}", values.size())));
  }
  void add(const std::string& condition) { text += " AND " + condition; }

  std::string text = "1 = 1";
  sys::SqlValues values;
};

Result<Strings> ids_matching(Connection& database, const GpuSelector& selector) {
  Strings ids;
  for (const auto& [id, card] : TRY(cards_matching(database, selector))) ids.push_back(id);
  if (ids.empty()) ids.emplace_back("-1");
  return ids;
}

// A store that has yet to gain a column of text reads as if that were empty.
std::string text_column(const RecordColumns& columns, std::string_view name) {
  return std::ranges::count(columns.names(), name) > 0 ? fmt::format("r.\"{}\"", name) : "''";
}

// All but the card.
Result<Conditions> conditions_of(Connection& database, const RecordColumns& columns, const Query& query) {
  Conditions where;
  // 12_3 is a task of an array, and 12+1 a part of a heterogeneous job. '`' comes after '_', and ',' after '+'.
  if (!query.job.empty()) {
    where.add(
        "r.id IN (SELECT id FROM records WHERE job = {0} "
        "UNION SELECT id FROM records WHERE job > {0} || '_' AND job < {0} || '`' "
        "UNION SELECT id FROM records WHERE alias != '' AND alias > {0} || '+' AND alias < {0} || ',' "
        "UNION SELECT id FROM records WHERE alias != '' AND alias = {0} "
        "UNION SELECT id FROM records WHERE alias != '' AND alias > {0} || '_' AND alias < {0} || '`')",
        query.job);
  }
  if (!query.user.empty()) where.add("r.\"user\" = {0}", query.user);
  if (!query.name.empty()) where.add("r.name = {0}", query.name);
  if (!query.account.empty()) where.add(text_column(columns, "account") + " = {0}", query.account);
  if (!query.partition.empty()) where.add(text_column(columns, "partition") + " = {0}", query.partition);
  if (!query.host.empty()) {
    const Strings ids = TRY(ids_matching(database, {.host = query.host}));
    where.add("(r.host = {0} OR (r.host = '' AND EXISTS (SELECT 1 FROM uses WHERE record = r.id AND +card IN (" +
                  join(ids, ",") + "))))",
              query.host);
  }
  if (query.use != Query::Use::kAny)
    where.add(fmt::format("r.engine {} '{}'", query.use == Query::Use::kOutside ? "=" : "!=", kOutsideEngine));
  if (query.only_incomplete) where.add(std::string(kIncomplete));
  if (query.since) where.add("(r.state = 'RUNNING' OR coalesce(r.ended, r.moment) >= {0})", sql(*query.since));
  if (query.until) where.add("r.moment <= {0}", sql(*query.until));
  Strings states;
  for (const JobState state : query.states) states.push_back(fmt::format("'{}'", to_string(state)));
  if (states.size() == 1) where.add("r.state = " + states[0]);
  if (states.size() > 1) where.add(fmt::format("r.state IN ({})", join(states, ",")));
  return where;
}

// A card's index is in the order of time, so each card's latest can be read from its end.
std::string latest_of_cards(const Strings& cards, const std::string& where, std::size_t most) {
  Strings parts;
  for (const std::string& card : cards) {
    parts.push_back(fmt::format(
        "SELECT * FROM (SELECT u.record, u.moment FROM uses u WHERE u.card = {} AND EXISTS "
        "(SELECT 1 FROM records r WHERE r.id = u.record AND {}) ORDER BY u.moment DESC, u.record DESC LIMIT {}) AS one",
        card, where, most));
  }
  return fmt::format("r.id IN (SELECT record FROM ({}) AS every ORDER BY moment DESC, record DESC LIMIT {})",
                     join(parts, " UNION "), most);
}

Result<std::string> choice_of(Connection& database, const Query& query, std::string where) {
  constexpr std::size_t kMostSubqueries = 32;
  if (query.gpu) {
    const Strings cards = TRY(ids_matching(database, *query.gpu));
    if (query.latest && cards.size() <= kMostSubqueries) return latest_of_cards(cards, where, *query.latest);
    where += fmt::format(" AND r.id IN (SELECT record FROM uses WHERE card IN ({}))", join(cards, ","));
  }
  if (!query.latest) return where;
  return fmt::format("r.id IN (SELECT id FROM records r WHERE {} ORDER BY moment DESC, id DESC LIMIT {})", where,
                     *query.latest);
}

// The index of time gives this order, so nothing is sorted, and each card's columns are read only once.
Result<> search_briefly(Connection& database, const RecordColumns& columns, const std::string& choice,
                        const sys::SqlValues& values, const std::function<void(const Record&)>& each) {
  std::unordered_map<std::optional<std::int64_t>, Gpu> cards;
  for (auto& [id, card] : TRY(cards_matching(database, {}))) cards[to_number<std::int64_t>(id)] = std::move(card);
  std::string id;
  Record record;
  std::size_t count = 0;
  const auto finish = [&] {
    record.gpus.resize(std::exchange(count, 0));
    if (!id.empty()) each(record);
  };
  TRY(database.run(
      fmt::format("SELECT r.id, u.card, {}, {} FROM records r LEFT JOIN uses u ON u.record = r.id WHERE {} "
                  "ORDER BY r.moment, r.id",
                  qualified("r", kBriefColumns), text_column(columns, "steps"), choice),
      values, [&](Columns row) {
        if (row[0] != id) {
          finish();
          id = row[0];
          read_brief(row.subspan(2), record);
        }
        const auto card = cards.find(to_number<std::int64_t>(row[1]));
        if (card == cards.end()) return;
        if (record.gpus.size() == count) record.gpus.emplace_back();
        record.gpus[count++] = card->second;
      }));
  finish();
  return {};
}

void forget_early_name(Record& record) {
  if (std::exchange(record.name_predates_outcome, false)) record.name.clear();
}

}  // namespace

Result<std::vector<std::pair<std::string, Gpu>>> cards_matching(Connection& database, const GpuSelector& selector) {
  Conditions where;
  const std::string prefix = selector.uuid_prefix + "%";
  if (!selector.host.empty()) where.add("host = {0}", selector.host);
  // This only narrows the rows: the selector has the last word.
  if (!selector.uuid_prefix.empty()) where.add("(lower(uuid) LIKE {0} OR lower(parent) LIKE {0})", prefix);
  std::vector<std::pair<std::string, Gpu>> found;
  TRY(database.run(fmt::format("SELECT {}, id FROM cards WHERE {}", kCardColumns, where.text), where.values,
                   [&](Columns row) {
                     if (Gpu card = card_from(row); selector.matches(card))
                       found.emplace_back(row.back(), std::move(card));
                   }));
  return found;
}

Result<> search(Connection& database, const RecordColumns& columns, const Query& query,
                const std::function<void(const Record&)>& each) {
  const Conditions where = TRY(conditions_of(database, columns, query));
  const std::string choice = TRY(choice_of(database, query, where.text));
  if (query.in_brief) return search_briefly(database, columns, choice, where.values, each);
  // Within one second, jobs are in the order of their ids.
  const std::string select = fmt::format(
      "SELECT {}, r.id, c.id, {} FROM records r LEFT JOIN uses u ON u.record = r.id LEFT JOIN cards c ON c.id = u.card "
      "WHERE {} ORDER BY r.moment, {}, length(r.job), r.job, r.attempt, r.host, r.id, u.place",
      columns.list("r."), qualified("c", kCardColumns), choice, database.leading_number("r.job"));
  const std::size_t width = columns.names().size();
  std::string id;
  Record record;
  TRY(database.run(select, where.values, [&](Columns row) {
    if (row[width] != id) {
      if (!id.empty()) each(record);
      id = row[width];
      record = columns.read(row);
      if (query.only_incomplete && !query.keeps_early_names) forget_early_name(record);
    }
    if (!row[width + 1].empty()) record.gpus.push_back(card_from(row.subspan(width + 2)));
  }));
  if (!id.empty()) each(record);
  return {};
}

}  // namespace berth::history
