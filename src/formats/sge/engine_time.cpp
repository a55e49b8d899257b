#include "formats/sge/engine_time.h"

#include "base/text.h"

namespace berth::formats::sge {
namespace {

// These years span less than a factor of 1000, so a count fits them in one unit at most.
bool is_plausible(Time time) {
  using std::chrono::January;
  using std::chrono::year;
  return time >= std::chrono::sys_days(year(1971) / January / 1) &&
         time < std::chrono::sys_days(year(2200) / January / 1);
}

}  // namespace

Result<std::optional<Time>> read_time(std::string_view name, std::string_view text) {
  if (const std::optional<std::int64_t> count = to_number<std::int64_t>(text)) {
    if (count == 0) return std::nullopt;
    for (const std::int64_t per_second : {1, 1'000, 1'000'000}) {
      if (const Time time{Seconds(*count / per_second)}; is_plausible(time)) return time;
    }
  } else if (const Result<Time> date = parse_moment(text, Time()); date && is_plausible(*date)) {
    return *date;
  }
  return fail("Grid Engine gives {} as {}, which is no time from 1971 to 2199", name, quote(text))
      .help("`berth doctor` says whether berth knows this release of the engine");
}

}  // namespace berth::formats::sge
