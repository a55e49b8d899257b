#include "requests/sweep_sources.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/text.h"
#include "formats/csv.h"

namespace berth::requests {
namespace {

// A spreadsheet saves every column that has ever been touched, so a column may have no name if it has no values either.
class CsvTable {
 public:
  Result<> add_row(Strings cells) {
    if (headings_.empty()) {
      headings_ = std::move(cells);
      std::ranges::copy_if(headings_, std::back_inserter(table_.names), [](const auto& name) { return !name.empty(); });
      return {};
    }
    for (std::size_t column = 0; column < std::max(cells.size(), headings_.size()); ++column) {
      const bool is_named = column < headings_.size() && !headings_[column].empty();
      if (is_named && column >= cells.size())
        return bad_input("this row has no cell for {}", quote(headings_[column]))
            .help("for an empty value, keep the separator before it");
      if (!is_named && column < cells.size() && !cells[column].empty())
        return bad_input("{} is in column {}, which has no name", quote(cells[column]), column + 1)
            .help("the first row must name every column, with no title above it; put a value with commas in quotes");
      if (is_named) table_.add_cell(cells[column]);
    }
    return {};
  }

  Sweep::Table take() && { return std::move(table_); }

 private:
  Strings headings_;
  Sweep::Table table_;
};

Result<> check_for_null(const formats::Source& source) {
  const std::size_t at = source.text.find('\0');
  if (at == std::string::npos) return {};
  return bad_input("{}:{}: a command cannot be given a null byte", source.path, source.line_of(at));
}

// Whether the line ends in a backslash that is not escaped itself.
bool is_continued(std::string_view line) { return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1; }

}  // namespace

Result<Sweep::Table> table_of_list(std::string_view option_value) {
  const auto [name, values] = cut(option_value, '=');
  if (name.empty() || values.empty())
    return bad_input("{} is not a name and its values", quote(option_value)).help("write, for example, lr=0.1,0.01");
  Sweep::Table table{.names = {std::string(name)}};
  for (const std::string_view value : split(values, ',')) table.add_cell(value);
  return table;
}

Result<Sweep::Table> table_of_csv(const formats::Source& source) {
  TRY(check_for_null(source));
  CsvTable rows;
  TRY(formats::read_csv(source, [&](Strings cells, std::size_t line) -> Result<> {
    Result<> added = rows.add_row(std::move(cells));
    if (added) return {};
    return Failure(std::move(added.error())).in(fmt::format("{}:{}", source.path, line));
  }));
  Sweep::Table table = std::move(rows).take();
  if (table.cells.empty())
    return bad_input("{} has no rows of values", source.path)
        .help("its first row names the parameters, and each other row is a task");
  return table;
}

Result<Sweep::Table> table_of_lines(const formats::Source& source) {
  TRY(check_for_null(source));
  Sweep::Table table;
  std::string command;
  for (const std::string_view line : split(source.text, '\n')) {
    if (command.empty() && (trim(line).empty() || trim(line).starts_with('#'))) continue;
    command += line;
    // As in a script, a backslash at the end joins the next line on.
    if (is_continued(line)) {
      command.pop_back();
    } else {
      table.add_cell(std::exchange(command, {}));
    }
  }
  if (!command.empty()) table.add_cell(command);
  if (table.cells.empty()) return bad_input("{} has no commands", source.path);
  return table;
}

}  // namespace berth::requests
