#pragma once

#include <optional>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace berth::formats::sge {

// A time as any release writes it: a local date, or a count since 1970. That is of seconds in 8.1.9, of milliseconds in
// Univa's and of microseconds in Open Cluster Scheduler. 0 means that there is none. A time that makes no sense in
// any of these is an error, which has the field's `name` and its value.
Result<std::optional<Time>> read_time(std::string_view name, std::string_view text);

}  // namespace berth::formats::sge
