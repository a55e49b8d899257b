// The tables of a sweep, from what --param, --param-file and --commands give.
#pragma once

#include <string_view>

#include "base/result.h"
#include "formats/source.h"
#include "model/sweep.h"

namespace berth::requests {

// "lr=0.1,0.01"
Result<Sweep::Table> table_of_list(std::string_view option_value);

// The first row names the parameters, and each other row is a task.
Result<Sweep::Table> table_of_csv(const formats::Source& source);

// Each line is a task, unless it is empty or starts with "#".
Result<Sweep::Table> table_of_lines(const formats::Source& source);

}  // namespace berth::requests
