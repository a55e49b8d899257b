// The table of a record's fields. One row gives a field its JSON key, its CSV column, its SQL column and its way of
// merging, and the member's type says how it is written in each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "base/size.h"
#include "model/job.h"
#include "model/meter.h"
#include "model/record.h"

namespace berth {

// When two records of one attempt are merged, all the fields of a group come from the same one. See
// model/record_merge.h.
enum class FieldGroup : std::uint8_t {
  kNotMerged,  // The field is the same in both records since it is in the key, or it is not stored with them.
  kAlone,      // The field depends on no other.
  kJobId,
  kOutcome,
  kCards,
  kUse,
  kSteps,
};

// The template's arguments lead from a record to the member.
template <auto... kPath>
struct RecordField {
  std::string_view key;       // The JSON key, which is also the CSV heading.
  std::string_view column;    // The column of the table `records`. history/rows.cpp stores the fields that have none.
  std::size_t csv_place = 0;  // The place among the fields in a CSV row, from 1. A field with 0 is left out.
  FieldGroup group = FieldGroup::kAlone;
  std::uint64_t unit = 1;    // JSON and CSV have a 64-bit number, such as a size, divided by this.
  bool is_required = false;  // A record that is read without this field is refused.
  bool is_job_wide = false;  // What one node of a job knows of this field holds for the whole job.

  static constexpr auto& of(auto& record) { return (record.*....*kPath); }

  // The value in the unit of JSON and CSV.
  [[nodiscard]] decltype(auto) shown_of(const Record& record) const {
    if constexpr (std::is_same_v<decltype(of(record)), const std::optional<std::uint64_t>&>) {
      std::optional<std::uint64_t> number = of(record);
      if (number) *number /= unit;
      return number;
    } else {
      return of(record);
    }
  }
};

// The rows are in the order of the JSON keys. Keys, CSV places and columns are permanent, so a new row goes last.
// clang-format off
inline constexpr std::tuple kRecordFields{
    RecordField<&Record::engine>{.key = "engine", .column = "engine", .csv_place = 1, .group = FieldGroup::kNotMerged,
        .is_required = true},
    RecordField<&Record::cluster>{.key = "cluster", .column = "cluster", .csv_place = 2,
        .group = FieldGroup::kNotMerged},
    RecordField<&Record::job>{.key = "job", .csv_place = 3, .group = FieldGroup::kJobId, .is_required = true},
    RecordField<&Record::raw_job>{.key = "raw_job", .group = FieldGroup::kJobId},
    RecordField<&Record::attempt>{.key = "attempt", .column = "attempt", .csv_place = 4,
        .group = FieldGroup::kNotMerged},
    RecordField<&Record::host>{.key = "host", .column = "host", .csv_place = 14, .group = FieldGroup::kNotMerged},
    RecordField<&Record::user>{.key = "user", .column = "user", .csv_place = 5},
    RecordField<&Record::name>{.key = "name", .column = "name", .csv_place = 6},
    RecordField<&Record::outcome, &Outcome::state>{.key = "state", .column = "state", .csv_place = 7,
        .group = FieldGroup::kOutcome},
    RecordField<&Record::outcome, &Outcome::exit_code>{.key = "exit_code", .column = "exit_code", .csv_place = 8,
        .group = FieldGroup::kOutcome},
    RecordField<&Record::outcome, &Outcome::signal>{.key = "signal", .column = "signal", .csv_place = 9,
        .group = FieldGroup::kOutcome},
    RecordField<&Record::outcome, &Outcome::reason>{.key = "reason", .column = "reason", .csv_place = 10,
        .group = FieldGroup::kOutcome},
    RecordField<&Record::submitted>{.key = "submit", .column = "submitted", .csv_place = 11},
    RecordField<&Record::started>{.key = "start", .column = "started", .csv_place = 12},
    RecordField<&Record::ended>{.key = "end", .column = "ended", .csv_place = 13, .group = FieldGroup::kOutcome},
    RecordField<&Record::isolation>{.key = "isolation", .column = "isolation", .group = FieldGroup::kCards},
    RecordField<&Record::note>{.key = "note", .column = "note", .csv_place = 20, .group = FieldGroup::kCards},
    RecordField<&Record::gpus>{.key = "gpus", .csv_place = 15, .group = FieldGroup::kCards},
    RecordField<&Record::usage, &GpuUsage::utilisation>{.key = "gpu_utilisation", .column = "utilisation",
        .csv_place = 16, .group = FieldGroup::kUse},
    RecordField<&Record::usage, &GpuUsage::peak_memory>{.key = "gpu_peak_memory_mib", .column = "peak_memory",
        .csv_place = 17, .group = FieldGroup::kUse, .unit = kMiB},
    RecordField<&Record::usage, &GpuUsage::joules>{.key = "gpu_energy_joules", .column = "joules", .csv_place = 18,
        .group = FieldGroup::kUse},
    RecordField<&Record::faults>{.key = "faults", .csv_place = 19, .group = FieldGroup::kNotMerged},
    RecordField<&Record::partition>{.key = "partition", .column = "partition", .csv_place = 21, .is_job_wide = true},
    RecordField<&Record::account>{.key = "account", .column = "account", .csv_place = 22, .is_job_wide = true},
    RecordField<&Record::gpu_share>{.key = "gpu_share", .column = "gpu_share", .csv_place = 23},
    RecordField<&Record::steps>{.key = "steps", .column = "steps", .group = FieldGroup::kSteps},
};
// clang-format on

inline constexpr std::size_t kRecordFieldCount = std::tuple_size_v<decltype(kRecordFields)>;

// Calls `visit` with each row in turn.
constexpr void for_each_record_field(const auto& visit) {
  std::apply([&](const auto&... field) { (visit(field), ...); }, kRecordFields);
}

// A field is unknown while it has the value that a new record has.
template <class T>
bool is_known(const T& value) {
  return value != T();
}

}  // namespace berth
