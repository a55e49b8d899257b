#pragma once

#include "model/record.h"

namespace berth::formats::sge {

// A line of common/accounting, as a record without cards. Nothing for a comment or a task of a parallel job.
std::optional<Record> read_accounting_line(std::string_view line);

// What a shepherd's exit code or the `failed` column means, for a job whose command did not end by itself.
Outcome outcome_of_failure(int failed);

}  // namespace berth::formats::sge
