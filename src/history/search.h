// Queries as SQL. Only numbers of our own making are ever written into it; users' text is bound.
#pragma once

#include <utility>

#include "history/connection.h"
#include "history/rows.h"
#include "history/store.h"

namespace berth::history {

// By their rows' ids.
Result<std::vector<std::pair<std::string, Gpu>>> cards_matching(Connection& database, const GpuSelector& selector);
Result<> search(Connection& database, const RecordColumns& columns, const Query& query,
                const std::function<void(const Record&)>& each);

}  // namespace berth::history
