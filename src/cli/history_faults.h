#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "base/result.h"
#include "cli/history_query.h"
#include "views/health.h"

namespace berth::cli {

// The faults that the filters keep, the oldest first and each with its jobs. With `latest`, only that many.
Result<std::vector<views::HeldFault>> find_faults(const HistorySearch& search, std::optional<std::size_t> latest);

}  // namespace berth::cli
