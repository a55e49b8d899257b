// A job's tasks, as a record of the latest attempt of each. Tasks that wait together may share one record, whose `job`
// is like "12_[4-9]".
#pragma once

#include <string>
#include <vector>

#include "model/array.h"
#include "model/job.h"
#include "model/record.h"

namespace berth {

using TaskList = std::vector<Record>;

// A task that has been requeued is not over.
bool is_over(const Record& task);

// The indices that the record stands for. A job that is no array has none.
std::vector<IndexRange> indices_of(const Record& task);

bool is_array(const TaskList& tasks);
void sort_by_index(TaskList& tasks);
TaskCounts count_tasks(const TaskList& tasks);

// The task whose state stands for the whole job's: one that runs, or else that waits, or else that failed, or else that
// did not complete. The list must not be empty.
const Record& telling_task(const TaskList& tasks);

// "12_3", or "12_[1,4-6]".
std::string name_tasks(JobNumber job, const Indices& indices);

}  // namespace berth
