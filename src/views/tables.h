// What people see of cards, the queue, history and the status.
#pragma once

#include <string>
#include <vector>

#include "base/table.h"
#include "model/record.h"
#include "model/status.h"

namespace berth::views {

Table gpu_table(const std::vector<GpuStatus>& cards);
Table queue_table(const std::vector<QueueEntry>& entries, Time now);
// A row for each attempt.
Table history_table(const std::vector<Record>& records, Time now);
// One attempt in full, with every numbering of its cards.
std::string record_details(const Record& record, bool coloured);
std::string status_text(const Status& status);

}  // namespace berth::views
