#include "base/time.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <vector>

#include "base/text.h"

namespace berth {
namespace {

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

std::optional<double> slurm_duration(std::string_view text) {
  const bool has_days = text.find('-') != std::string_view::npos;
  const auto [days, clock] = has_days ? cut(text, '-') : std::pair(std::string_view("0"), text);
  const std::vector<std::string_view> fields = split(clock, ':');
  const auto whole_days = to_number<std::uint32_t>(days);
  if (!whole_days || fields.size() > 3) return std::nullopt;
  double total = *whole_days * kDay;
  double unit = has_days || fields.size() == 3 ? kHour : kMinute;
  for (const std::string_view field : fields) {
    const auto value = to_number<std::uint32_t>(field);
    if (!value) return std::nullopt;
    total += *value * unit;
    unit /= 60;
  }
  return total;
}

std::optional<double> unit_length(std::string_view unit) {
  if (unit == "s" || unit == "sec") return 1;
  if (unit == "m" || unit == "min") return kMinute;
  if (unit == "h") return kHour;
  if (unit == "d") return kDay;
  if (unit == "w") return 7 * kDay;
  return std::nullopt;
}

std::optional<double> duration_with_units(std::string_view text) {
  if (text.empty()) return std::nullopt;
  double total = 0;
  while (!text.empty()) {
    const std::optional<double> number = take_decimal(text);
    const std::string_view unit = text.substr(0, text.find_first_of("0123456789"));
    const std::optional<double> length = unit_length(lower(trim(unit)));
    if (!number || !length) return std::nullopt;
    total += *number * *length;
    text.remove_prefix(unit.size());
  }
  return total;
}

// Removes one of `separators`, if any are given, and then exactly `digits` digits.
std::optional<int> take_field(std::string_view& text, std::string_view separators, std::size_t digits) {
  const std::size_t skip = separators.empty() ? 0 : 1;
  if (text.size() < skip + digits) return std::nullopt;
  if (skip == 1 && separators.find(text.front()) == std::string_view::npos) return std::nullopt;
  const std::string_view field = text.substr(skip, digits);
  if (!is_digits(field)) return std::nullopt;
  text.remove_prefix(skip + digits);
  return to_number<int>(field);
}

// Removes "YYYY-MM-DD" and, if it follows, "THH:MM[:SS[.fraction]]".
std::optional<std::tm> take_calendar_time(std::string_view& text) {
  const auto year = take_field(text, "", 4);
  const auto month = take_field(text, "-", 2);
  const auto day = take_field(text, "-", 2);
  if (!year || !month || !day) return std::nullopt;
  const std::chrono::year_month_day date{std::chrono::year(*year), std::chrono::month(static_cast<unsigned>(*month)),
                                         std::chrono::day(static_cast<unsigned>(*day))};
  if (!date.ok()) return std::nullopt;
  std::tm parts{.tm_mday = *day, .tm_mon = *month - 1, .tm_year = *year - 1900};
  if (const auto hour = take_field(text, "Tt ", 2)) {
    parts.tm_hour = *hour;
    parts.tm_min = take_field(text, ":", 2).value_or(-1);
    parts.tm_sec = take_field(text, ":", 2).value_or(0);
    if (text.starts_with('.')) take_decimal(text);
  }
  if (parts.tm_hour > 23 || parts.tm_min < 0 || parts.tm_min > 59 || parts.tm_sec > 60) return std::nullopt;
  return parts;
}

std::optional<Seconds> zone_offset(std::string_view zone) {
  if (zone == "Z" || zone == "z") return Seconds(0);
  const int sign = zone.starts_with('-') ? -1 : 1;
  const auto hours = take_field(zone, "+-", 2);
  const auto minutes = zone.empty() ? 0 : take_field(zone, zone.starts_with(':') ? ":" : "", 2);
  if (!hours || !minutes || !zone.empty() || *hours > 23 || *minutes > 59) return std::nullopt;
  return Seconds(sign * ((*hours * 3600) + (*minutes * 60)));
}

std::tm local_parts(Time time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm parts{};
  return ::localtime_r(&seconds, &parts) == nullptr ? std::tm() : parts;
}

Seconds offset_at(Time time) { return Seconds(local_parts(time).tm_gmtoff); }

// The moments at which the local clock shows that, in order: two when the clocks go back, and otherwise one. mktime()
// would choose between the two by what it was last asked.
std::vector<Time> moments_showing(std::tm parts) {
  const Time shown{Seconds(::timegm(&parts))};
  const Time with_earlier_offset = shown - offset_at(shown - std::chrono::days(1));
  const Time with_later_offset = shown - offset_at(shown + std::chrono::days(1));
  std::vector<Time> moments;
  for (const Time moment : {with_earlier_offset, with_later_offset}) {
    if (moment + offset_at(moment) == shown && std::ranges::count(moments, moment) == 0) moments.push_back(moment);
  }
  if (moments.empty()) moments.push_back(with_earlier_offset);  // The clocks skip it.
  return moments;
}

std::string format_parts(const std::tm& parts, char separator) {
  return fmt::format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                     separator, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

}  // namespace

Result<Seconds> parse_duration(std::string_view text) {
  std::optional<double> seconds = slurm_duration(trim(text));
  if (!seconds) seconds = duration_with_units(trim(text));
  if (!seconds) {
    return bad_input("{} is not a duration", quote(text))
        .help("write minutes (90), H:M:S (1:30:00), D-H (2-12) or use units (90s, 2h, 3d)");
  }
  if (*seconds > 100 * 366 * kDay) return bad_input("the duration {} is longer than 100 years", quote(text));
  return Seconds(static_cast<Seconds::rep>(std::ceil(*seconds)));
}

Result<std::optional<Seconds>> parse_time_limit(std::string_view text) {
  const std::string word = lower(text);
  if (word == "unlimited" || word == "infinite" || word == "-1") return std::nullopt;
  const Seconds limit = TRY(parse_duration(text));
  if (limit == Seconds(0)) return std::nullopt;
  return limit;
}

std::string format_duration(Seconds duration) {
  const auto total = std::max(duration, Seconds(0)).count();
  const auto days = total / 86400;
  const auto hours = total / 3600 % 24;
  if (days > 0) return fmt::format("{}-{:02}:{:02}:{:02}", days, hours, total / 60 % 60, total % 60);
  if (hours > 0) return fmt::format("{}:{:02}:{:02}", hours, total / 60 % 60, total % 60);
  return fmt::format("{}:{:02}", total / 60, total % 60);
}

Result<Time> parse_timestamp(std::string_view text) {
  std::string_view rest = trim(text);
  std::optional<std::tm> parts = take_calendar_time(rest);
  if (parts && rest.empty()) {
    return bad_input("the time {} has no time zone", quote(text)).help("end it with Z, or an offset such as +01:00");
  }
  const std::optional<Seconds> offset = zone_offset(rest);
  if (!parts || !offset) return bad_input("{} is not a time such as 2026-03-02T09:15:04Z", quote(text));
  return Time(Seconds(::timegm(&*parts))) - *offset;
}

Result<Time> parse_moment(std::string_view text, Time now) {
  if (text == "now") return now;
  if (text == "today" || text == "yesterday") {
    const std::tm today = local_parts(now);
    const int day = today.tm_mday - (text == "today" ? 0 : 1);
    return moments_showing({.tm_mday = day, .tm_mon = today.tm_mon, .tm_year = today.tm_year}).front();
  }
  std::string_view rest = trim(text);
  if (std::optional<std::tm> parts = take_calendar_time(rest)) {
    return rest.empty() ? moments_showing(*parts).front() : parse_timestamp(text);
  }
  // "2026-03" would otherwise be read as 2026 days and 3 hours.
  const bool part_of_a_date = text.find('-') == 4;
  if (const Result<Seconds> ago = parse_duration(text); ago && !part_of_a_date) return now - *ago;
  return bad_input("{} is not a time", quote(text))
      .help("write a date (2026-03-02), a date and time (2026-03-02T09:15), today, or how long ago (2h, 7d)");
}

std::optional<Time> next_time_of_day(std::string_view clock, Time now) {
  const std::string today = fmt::format("{}T{}", format_local(now).substr(0, 10), clock);
  std::string_view rest = today;
  std::optional<std::tm> parts = take_calendar_time(rest);
  if (!parts) return std::nullopt;
  // With a zone of its own, as in "16:00Z", the time is not the local clock's.
  const std::optional<Seconds> offset = zone_offset(rest);
  if (!rest.empty() && !offset) return std::nullopt;
  // Days are counted in the calendar, since one can have 23 or 25 hours.
  for (;; ++parts->tm_mday) {
    for (const Time moment :
         offset ? std::vector{Time(Seconds(::timegm(&*parts))) - *offset} : moments_showing(*parts)) {
      if (moment > now) return moment;
    }
  }
}

Time end_of_repeated_hour(Time time) {
  const auto is_repeat = [](Time moment) { return moments_showing(local_parts(moment)).front() != moment; };
  while (is_repeat(time)) time = std::chrono::floor<std::chrono::minutes>(time) + std::chrono::minutes(1);
  return time;
}

std::string format_utc(Time time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm parts{};
  return format_parts(::gmtime_r(&seconds, &parts) == nullptr ? std::tm() : parts, 'T') + 'Z';
}

std::string format_local(Time time) { return format_parts(local_parts(time), ' '); }

std::string format_roughly(Seconds duration) {
  const std::int64_t seconds = std::max<std::int64_t>(duration.count(), 0);
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m", seconds / 60);
  if (seconds < 86'400) return fmt::format("{}h {}m", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}d {}h", seconds / 86'400, seconds / 3600 % 24);
}

}  // namespace berth
