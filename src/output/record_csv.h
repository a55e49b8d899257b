#pragma once

#include <string>

#include "model/record.h"

namespace berth::output {

// Records as RFC 4180 rows, each with its line ending. What is not known is empty.
std::string csv_heading();
std::string record_to_csv(const Record& record);

}  // namespace berth::output
