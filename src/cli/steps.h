// One step of a job, as `history JOB.STEP` and `why JOB.STEP` show it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "engines/engine.h"
#include "history/store.h"
#include "model/explanation.h"
#include "model/record.h"

namespace berth::cli {

// The step in each attempt that the query finds, with its cards' faults.
Result<std::vector<Record>> records_of_step(history::Store& store, const history::Query& query, std::uint32_t number);
Error no_such_step(const std::string& id);

Result<Explanation> explain_step(engines::Engine& engine, const std::string& job, std::uint32_t number);
// A sentence for each of the job's first steps that failed.
Strings failed_steps_of(const Record& job);

}  // namespace berth::cli
