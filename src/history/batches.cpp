#include "history/batches.h"

#include <algorithm>

#include "base/text.h"

namespace berth::history {

// With numbered parameters, SQLite would take a time that grows with the square of their count.
std::string placeholders(std::size_t width) { return fmt::format("({})", join(Strings(width, "?"), ", ")); }

Result<> run_in_batches(Connection& database, const BatchStatement& statement, const sys::SqlValues& values,
                        const Connection::RowHandler& each_row) {
  const std::ptrdiff_t width = std::ranges::count(statement.row, '?');
  auto next = values.begin();
  // There are only three sizes, since each different statement is prepared and kept.
  for (const std::size_t rows : {256U, 16U, 1U}) {
    const std::ptrdiff_t size = static_cast<std::ptrdiff_t>(rows) * width;
    if (values.end() - next < size) continue;
    const std::string text =
        fmt::format("{} VALUES {} {}", statement.before, join(Strings(rows, statement.row), ", "), statement.after);
    for (; values.end() - next >= size; next += size) TRY(database.run(text, {next, next + size}, each_row));
  }
  return {};
}

}  // namespace berth::history
