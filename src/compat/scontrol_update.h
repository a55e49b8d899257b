#pragma once

#include "base/result.h"
#include "base/text.h"

namespace berth::compat {

// `scontrol update JobId=12 TimeLimit=+60`. It is given the words after "update".
Result<int> update_jobs(const Strings& settings);

}  // namespace berth::compat
