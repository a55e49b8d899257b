#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.h"
#include "history/connection.h"
#include "sys/sqlite.h"

namespace berth::history {

// "(?, ?, ?)" for a width of 3.
std::string placeholders(std::size_t width);

// A statement about any number of rows, which reads "`before` VALUES `row`, `row`, ... `after`".
struct BatchStatement {
  std::string before;
  std::string row;
  std::string after;
};

// Each statement is a round trip to a server, so rows go many at a time. `values` has those of each row in turn.
Result<> run_in_batches(Connection& database, const BatchStatement& statement, const sys::SqlValues& values,
                        const Connection::RowHandler& each_row = {});

}  // namespace berth::history
