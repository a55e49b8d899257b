// Arrays whose tasks are not one range, which qsub cannot be given as they are.
#pragma once

#include <vector>

#include "base/result.h"
#include "model/array.h"
#include "model/job.h"

namespace berth::engines::sge {

// The range from the array's first task to its last.
IndexRange span_of(const Array& array);
// The tasks of that range which the array lacks. There are none if qsub takes the array, or refuses its index 0.
std::vector<IndexRange> gaps_in(const Array& array);

// Deletes those tasks of a held job, and releases the rest unless it is to stay held. If that fails, the job is
// deleted.
Result<> delete_gaps(JobNumber job, const std::vector<IndexRange>& gaps, bool stays_held);

}  // namespace berth::engines::sge
