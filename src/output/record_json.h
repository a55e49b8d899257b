// Records as JSON: what `history --json` prints, and one line of an export.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.h"
#include "model/fault.h"
#include "model/gpu.h"
#include "model/record.h"

namespace berth::output {

// Raised only for a change that an older reader would misread. New keys do not raise it.
constexpr int kRecordVersion = 1;

// One line, without its newline.
std::string record_to_json(const Record& record);
Result<Record> record_from_json(std::string_view text);
// What `berth gpus --json` prints. A card that was not usable comes back as lost.
Result<std::vector<GpuStatus>> gpu_list_from_json(std::string_view text);

// With the jobs that it is put down to, if they are given.
std::string fault_to_json(const Fault& fault, const std::vector<Record>* holders = nullptr);
// A line of an export, which is a record or a fault.
Result<std::variant<Record, Fault>> entry_from_json(std::string_view text);

}  // namespace berth::output
