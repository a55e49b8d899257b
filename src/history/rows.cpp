#include "history/rows.h"

namespace berth::history {
namespace {

using sys::SqlValue;

SqlValue or_null(std::optional<Time> time) { return time ? sql(*time) : SqlValue(); }
template <std::integral T>
SqlValue or_null(std::optional<T> number) {
  return number ? SqlValue(static_cast<std::int64_t>(*number)) : SqlValue();
}

template <class T>
SqlValue or_minus_one(std::optional<T> number) {
  return number ? static_cast<std::int64_t>(*number) : std::int64_t{-1};
}

}  // namespace

SqlValue sql(Time time) { return time.time_since_epoch().count(); }

std::optional<Time> time_in(std::string_view column) {
  const std::optional<std::int64_t> seconds = to_number<std::int64_t>(column);
  return seconds ? std::optional(Time(Seconds(*seconds))) : std::nullopt;
}

sys::SqlValues row_of(const Record& record) {
  const Outcome& outcome = record.outcome;
  return {record.own_number(),
          record.engine,
          record.cluster,
          record.attempt,
          sql(record.moment()),
          record.host,
          record.raw_job.empty() ? std::string_view("") : record.job,
          record.user,
          record.name,
          to_string(outcome.state),
          or_null(outcome.exit_code),
          or_null(outcome.signal),
          outcome.reason,
          record.note,
          or_null(record.submitted),
          or_null(record.started),
          or_null(record.ended),
          record.isolation,
          std::int64_t{record.completeness()},
          or_null(record.usage.utilisation),
          or_null(record.usage.peak_memory),
          or_null(record.usage.joules)};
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

Record record_from(Columns row) {
  const auto text = [&](std::size_t position) { return std::string(row[position]); };
  return {.engine = text(1),
          .cluster = text(2),
          .job = text(row[6].empty() ? 0 : 6),
          .attempt = to_number<std::uint32_t>(row[3]).value_or(0),
          .host = text(5),
          .user = text(7),
          .name = text(8),
          .outcome = {.state = parse_job_state(row[9]).value_or(JobState::kUnknown),
                      .exit_code = to_number<int>(row[10]),
                      .signal = to_number<int>(row[11]),
                      .reason = text(12)},
          .submitted = time_in(row[14]),
          .started = time_in(row[15]),
          .ended = time_in(row[16]),
          .isolation = text(17),
          .raw_job = row[6].empty() ? "" : text(0),
          .note = text(13),
          .usage = {.utilisation = to_number<std::uint32_t>(row[19]),
                    .peak_memory = to_number<Bytes>(row[20]),
                    .joules = to_number<std::uint64_t>(row[21])}};
}

void read_brief(Columns row, Record& record) {
  std::tie(record.job, record.engine, record.cluster, record.host, record.user, record.name) =
      std::tie(row[0], row[1], row[2], row[5], row[6], row[7]);
  record.attempt = to_number<std::uint32_t>(row[3]).value_or(0);
  record.started = time_in(row[4]);
  record.outcome.state = parse_job_state(row[8]).value_or(JobState::kUnknown);
  record.ended = time_in(row[9]);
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
