// A sweep is an array whose tasks differ in their parameters, or in their whole command. Its tasks count from 1.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/size.h"
#include "base/text.h"

namespace berth {

constexpr Bytes kLargestSweep = 24 * kMiB;
constexpr std::size_t kMostParameters = 1000;
// Linux takes no argument or variable of more than 128K.
constexpr Bytes kLongestValue = 120 * kKiB;

// There is one task for each way to take a row from every table, and the last table varies fastest. So the product of
// a few lists is stored as those lists.
struct Sweep {
  struct Table {
    Strings names;      // Of its columns. A table that has none holds lines of shell.
    std::string cells;  // Row by row, each followed by a null byte.
    BERTH_FIELDS(names, cells)

    void add_cell(std::string_view value);
    [[nodiscard]] std::size_t width() const { return names.empty() ? 1 : names.size(); }
    [[nodiscard]] std::size_t row_count() const;
  };

  std::vector<Table> tables;
  BERTH_FIELDS(tables)

  [[nodiscard]] bool empty() const { return tables.empty(); }
  [[nodiscard]] bool has_lines() const;
  [[nodiscard]] Strings names() const;
  // A count beyond UINT32_MAX is given as that.
  [[nodiscard]] std::uint32_t task_count() const;
};

// Refuses a sweep that is malformed or too large, or in which two parameters would have one variable.
Result<> validate(const Sweep& sweep);

struct Parameter {
  std::string name;
  std::string value;
  bool operator==(const Parameter&) const = default;
};
using Parameters = std::vector<Parameter>;

// The variable that tells a task the value: "BERTH_PARAM_lr", or "BERTH_PARAM_batch_size" for "batch size".
std::string variable_for(std::string_view parameter);

// Finds any task's part of a valid sweep at once. Each index must be from 1 to the sweep's count of tasks.
class SweepTasks {
 public:
  explicit SweepTasks(Sweep sweep);

  [[nodiscard]] std::uint32_t count() const { return count_; }
  // The memory that this takes.
  [[nodiscard]] Bytes size() const;
  [[nodiscard]] Parameters parameters_of(std::uint32_t index) const;
  // The task's command: `argv`, then its line of shell if the sweep has lines, with the parameters filled in from the
  // position `first` on.
  [[nodiscard]] Result<Strings> command_of(std::uint32_t index, Strings argv, std::size_t first) const;

 private:
  [[nodiscard]] std::string_view cell(std::size_t table, std::uint32_t index, std::size_t column) const;

  struct Layout {
    std::vector<std::uint32_t> starts;  // Of each cell.
    std::uint32_t tasks_per_row = 1;    // How many tasks in a row take the same row of this table.
  };

  Sweep sweep_;
  std::vector<Layout> layouts_;
  std::uint32_t count_ = 1;
};

}  // namespace berth
