#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace berth {

using Seconds = std::chrono::seconds;
using Millis = std::chrono::milliseconds;
using Time = std::chrono::sys_seconds;

// As Slurm reads a duration (M, M:S, H:M:S, D-H, D-H:M, D-H:M:S), or with units (90s, 1h30m, 2d).
Result<Seconds> parse_duration(std::string_view text);
// A duration, or no limit for "0", "unlimited" and "infinite".
Result<std::optional<Seconds>> parse_time_limit(std::string_view text);
// "0:07", "1:02:03", "2-00:00:00".
std::string format_duration(Seconds duration);
// The two largest units, for a glance: "45s", "12m", "2h 5m", "3d 4h".
std::string format_roughly(Seconds duration);

// RFC 3339: "2026-03-02T09:15:04Z", or with an offset. A fraction of a second is dropped.
Result<Time> parse_timestamp(std::string_view text);
// What people type for a moment: a timestamp, a local date or date and time, "now", "today", "yesterday", or a
// duration, which counts back from `now`. Of a local time that the clocks show twice, it takes the first.
Result<Time> parse_moment(std::string_view text, Time now);

// The first moment after `now` at which the local clock shows that time, such as "16:00". If the clocks skip it, that
// is as long after the change as it would have been without one.
std::optional<Time> next_time_of_day(std::string_view clock, Time now);
// When the clocks go back, they show an hour twice. For a moment in the second of those, this is the end of that hour,
// and for any other it is the moment itself.
Time end_of_repeated_hour(Time time);

std::string format_utc(Time time);    // "2026-03-02T09:15:04Z"
std::string format_local(Time time);  // "2026-03-02 10:15:04"

}  // namespace berth
