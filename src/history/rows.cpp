#include "history/rows.h"

#include <algorithm>
#include <array>

#include "model/record_fields.h"
#include "model/record_version1.h"

namespace berth::history {
namespace {

using sys::SqlValue;

// These columns are worked out from several fields, and come before those that hold one field each.
constexpr std::array<std::string_view, 4> kDerivedColumns = {"job", "alias", "moment", "completeness"};

// A list has a table of its own, and no column.
template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

SqlValue to_column(const std::string& text) { return std::string_view(text); }
SqlValue to_column(const StepList& steps) { return to_column(steps.text()); }
SqlValue to_column(JobState state) { return to_string(state); }
SqlValue to_column(Time time) { return sql(time); }
SqlValue to_column(Fraction part) { return std::int64_t{part.millionths}; }
SqlValue to_column(std::integral auto number) { return static_cast<std::int64_t>(number); }
template <class T>
SqlValue to_column(const std::optional<T>& value) {
  if (!value) return {};
  return to_column(*value);
}

void from_column(std::string_view column, std::string& text) { text = column; }
void from_column(std::string_view column, StepList& steps) { steps = StepList::from_text(std::string(column)); }
void from_column(std::string_view column, JobState& state) {
  state = parse_job_state(column).value_or(JobState::kUnknown);
}
void from_column(std::string_view column, std::optional<Time>& time) { time = time_in(column); }
void from_column(std::string_view column, std::optional<Fraction>& part) {
  if (const auto millionths = to_number<std::uint32_t>(column)) part = Fraction{*millionths};
}
template <std::integral T>
void from_column(std::string_view column, std::optional<T>& number) {
  number = to_number<T>(column);
}
template <std::integral T>
void from_column(std::string_view column, T& number) {
  number = to_number<T>(column).value_or(0);
}

template <class T>
SqlValue or_minus_one(std::optional<T> number) {
  if (!number) return std::int64_t{-1};
  return static_cast<std::int64_t>(*number);
}

}  // namespace

RecordColumns::RecordColumns(const Strings& missing) : names_(kDerivedColumns.begin(), kDerivedColumns.end()) {
  for_each_record_field([&](const auto& field) {
    if (field.column.empty()) {
      storage_.push_back(Storage::kElsewhere);
    } else if (std::ranges::count(missing, field.column) > 0) {
      storage_.push_back(Storage::kMissing);
    } else {
      storage_.push_back(Storage::kColumn);
      names_.emplace_back(field.column);
    }
  });
}

std::string RecordColumns::list(std::string_view prefix) const {
  Strings quoted;
  for (const std::string& name : names_) quoted.push_back(fmt::format("{}\"{}\"", prefix, name));
  return join(quoted, ", ");
}

void RecordColumns::write(const Record& record, sys::SqlValues& values) const {
  std::string_view alias;
  if (!record.raw_job.empty()) alias = record.job;
  values.insert(values.end(), {to_column(record.own_number()), alias, sql(record.moment()),
                               to_column(version1::completeness_of(record))});
  auto storage = storage_.begin();
  for_each_record_field([&](const auto& field) {
    if (*storage++ != Storage::kColumn) return;
    if constexpr (!kIsList<std::remove_cvref_t<decltype(field.of(record))>>)
      values.push_back(to_column(field.of(record)));
  });
}

Record RecordColumns::read(Columns row) const {
  Record record;
  auto storage = storage_.begin();
  std::size_t next = kDerivedColumns.size();
  for_each_record_field([&](const auto& field) {
    if (*storage++ != Storage::kColumn) return;
    if constexpr (!kIsList<std::remove_cvref_t<decltype(field.of(record))>>) from_column(row[next++], field.of(record));
  });
  const std::string_view own_number = row[0];
  const std::string_view alias = row[1];
  const int completeness = to_number<int>(row[3]).value_or(0);
  if (alias.empty()) {
    record.job = own_number;
  } else {
    record.job = alias;
    record.raw_job = own_number;
  }
  record.name_predates_outcome = !record.name.empty() && !version1::is_outcome_from_engine(completeness);
  record.caveats = version1::caveats_in(record.note);
  return record;
}

bool RecordColumns::is_any_missing() const { return std::ranges::count(storage_, Storage::kMissing) > 0; }

bool RecordColumns::clear_missing(Record& record) const {
  bool was_any_known = false;
  auto storage = storage_.begin();
  for_each_record_field([&](const auto& field) {
    if (*storage++ != Storage::kMissing) return;
    if (is_known(std::exchange(field.of(record), {}))) was_any_known = true;
  });
  return was_any_known;
}

SqlValue sql(Time time) { return time.time_since_epoch().count(); }

std::optional<Time> time_in(std::string_view column) {
  const std::optional<std::int64_t> seconds = to_number<std::int64_t>(column);
  if (!seconds) return std::nullopt;
  return Time(Seconds(*seconds));
}

sys::SqlValues key_row_of(const Record& record) {
  return {record.own_number(), record.engine, record.cluster, record.attempt, sql(record.moment()), record.host};
}

Record::Key key_from(Columns row) {
  return {row[0], row[1], row[2], to_number<std::uint32_t>(row[3]).value_or(0), time_in(row[4]).value_or(Time()),
          row[5]};
}

sys::SqlValues row_of(const Gpu& card) {
  return {card.uuid,
          card.host,
          or_minus_one(card.index),
          or_minus_one(card.minor),
          card.pci,
          card.model,
          or_minus_one(card.memory),
          std::int64_t{card.simulated ? 1 : 0},
          or_minus_one(card.slurm_index),
          static_cast<std::int64_t>(card.make),
          card.parent};
}

void read_brief(Columns row, Record& record) {
  std::tie(record.job, record.engine, record.cluster, record.host, record.user, record.name) =
      std::tie(row[0], row[1], row[2], row[5], row[6], row[7]);
  record.attempt = to_number<std::uint32_t>(row[3]).value_or(0);
  record.started = time_in(row[4]);
  record.outcome.state = parse_job_state(row[8]).value_or(JobState::kUnknown);
  record.ended = time_in(row[9]);
  record.note = row[10];
  from_column(row[11], record.steps);
}

Gpu card_from(Columns row) {
  return {.uuid = std::string(row[0]),
          .index = to_number<std::uint32_t>(row[2]),
          .minor = to_number<std::uint32_t>(row[3]),
          .pci = std::string(row[4]),
          .model = std::string(row[5]),
          .memory = to_number<Bytes>(row[6]),
          .simulated = row[7] == "1",
          .host = std::string(row[1]),
          .slurm_index = to_number<std::uint32_t>(row[8]),
          .make = row[9] == "1" ? Make::kAmd : Make::kNvidia,
          .parent = std::string(row[10])};
}

std::string qualified(std::string_view table, std::string_view columns) {
  Strings names;
  for (const std::string_view column : split(columns, ',')) names.push_back(fmt::format("{}.{}", table, trim(column)));
  return join(names, ", ");
}

}  // namespace berth::history
