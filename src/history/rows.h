// Records and cards as rows of the tables in schema.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "history/connection.h"
#include "model/gpu.h"
#include "model/record.h"
#include "sys/sqlite.h"

namespace berth::history {

using Columns = std::span<const std::string_view>;

constexpr std::string_view kKeyColumns = "job, engine, cluster, attempt, moment, host";
constexpr std::size_t kKeyWidth = 6;
constexpr std::string_view kCardColumns =
    "uuid, host, gpu_index, minor, pci, model, memory, simulated, slurm_index, make, parent";

// The columns of the table `records` in one store, which may lack some that were added after it was made.
// They follow from model/record_fields.h.
class RecordColumns {
 public:
  explicit RecordColumns(const Strings& missing);

  [[nodiscard]] const Strings& names() const { return names_; }
  // The names as a list for SQL, each after the prefix: "r." gives `r."job", r."alias"` and so on.
  [[nodiscard]] std::string list(std::string_view prefix) const;

  // Appends a value for each column. The values point into the record.
  void write(const Record& record, sys::SqlValues& values) const;
  // Reads all but the cards from the start of the row.
  [[nodiscard]] Record read(Columns row) const;

  [[nodiscard]] bool is_any_missing() const;
  // Makes unknown the fields that the store has no column for, and returns whether any of them was known.
  bool clear_missing(Record& record) const;

 private:
  enum class Storage : std::uint8_t { kElsewhere, kColumn, kMissing };

  Strings names_;
  std::vector<Storage> storage_;  // One for each field, in the order of their table.
};

sys::SqlValue sql(Time time);
// NULL gives no time.
std::optional<Time> time_in(std::string_view column);

// The values of kKeyColumns, which point into the record.
sys::SqlValues key_row_of(const Record& record);
// The key points into the row, which starts with kKeyColumns.
Record::Key key_from(Columns row);

// The values of kCardColumns, which point into the card.
sys::SqlValues row_of(const Gpu& card);
Gpu card_from(Columns row);

// For Query::in_brief. It reuses the record's memory, and leaves its cards alone. The steps follow these columns.
constexpr std::string_view kBriefColumns =
    "job, engine, cluster, attempt, moment, host, \"user\", name, state, ended, note";
void read_brief(Columns row, Record& record);

// "r.job, r.engine" for "job, engine".
std::string qualified(std::string_view table, std::string_view columns);

}  // namespace berth::history
