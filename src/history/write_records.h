// Adding records to the tables, while other writers, of this release or an earlier one, do the same.
//
// One pass inserts the records whose keys are new, and locks the rows of the others. Every release makes that pass in
// the order of the keys, so writers cannot deadlock in it. The locked rows are then read, merged in memory, and written
// back if they have changed. Nobody can change them in between, so no writer's news is lost.
#pragma once

#include <span>

#include "base/result.h"
#include "history/connection.h"
#include "history/rows.h"
#include "history/store.h"
#include "model/record.h"

namespace berth::history {

// The caller must have begun a transaction.
Result<Changes> write_records(Connection& database, const RecordColumns& columns, std::span<const Record> records);

}  // namespace berth::history
