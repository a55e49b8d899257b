#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "base/result.h"
#include "history/connection.h"
#include "history/rows.h"
#include "model/record.h"

namespace berth::history {

// The stored records that have the key of one of these, with their cards, by the ids of their rows.
Result<std::map<std::int64_t, Record>> select_twins(Connection& database, const RecordColumns& columns,
                                                    std::span<const Record* const> records);

}  // namespace berth::history
