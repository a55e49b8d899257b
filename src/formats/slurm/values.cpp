#include "formats/slurm/values.h"

#include <algorithm>

#include "base/signal_names.h"

namespace berth::formats::slurm {
namespace {

Result<Time> later_by(std::string_view text, Time now) {
  const std::size_t digits = leading_digits(text).size();
  const auto count = to_number<std::int32_t>(text.substr(0, digits));
  const std::string unit = lower(trim(text.substr(digits)));
  for (const auto& [name, seconds] :
       {std::pair("seconds", 1), {"minutes", 60}, {"hours", 3600}, {"days", 86'400}, {"weeks", 604'800}}) {
    if (count && std::string_view(name).starts_with(unit)) return now + Seconds(std::int64_t{*count} * seconds);
  }
  return bad_input("{} is not a number of seconds, minutes, hours, days or weeks", quote(text));
}

// Commas inside quotes are part of a value.
Strings export_items(std::string_view list) {
  Strings items(1);
  char open = 0;
  for (const char c : list) {
    if (c == ',' && open == 0) {
      items.emplace_back();
    } else if ((c == '"' || c == '\'') && (open == 0 || open == c)) {
      open = open == 0 ? c : '\0';
    } else {
      items.back() += c;
    }
  }
  return items;
}

}  // namespace

Result<int> parse_signal(std::string_view text) {
  const std::string name = lower(text);
  for (int signal = 1; signal < 65; ++signal) {
    const std::string known = lower(signal_abbreviation(signal));
    if (name == std::to_string(signal) || (!known.empty() && (name == known || name == "sig" + known))) return signal;
  }
  return bad_input("{} is not a signal", quote(text));
}

Result<Warning> parse_warning(std::string_view text) {
  const auto [flags, rest] = contains(text, ":") ? cut(text, ':') : std::pair(std::string_view(), text);
  const auto [name, time] = cut(rest, '@');
  const auto seconds = contains(rest, "@") ? to_number<std::uint16_t>(time) : 60;
  if (!seconds || flags.find_first_not_of("BRbr") != std::string_view::npos)
    return bad_input("{} is not a signal and a time", quote(text))
        .help("write USR1@60, or B:USR1@60 for the script itself");
  const int signal = TRY(parse_signal(name));
  return Warning{.signal = signal,
                 .before = Seconds(*seconds),
                 .scope = contains_any(flags, "B b") ? SignalScope::kScript : SignalScope::kSteps};
}

Result<Time> parse_begin(std::string_view text, Time now) {
  const std::string plain = lower(text);
  if (plain.starts_with("now+")) return later_by(text.substr(4), now);
  if (plain == "now" || plain == "today" || (text.size() >= 10 && text[4] == '-'))
    return parse_moment(plain == "today" ? "now" : text, now);
  const std::map<std::string, std::string> names = {
      {"midnight", "00:00"}, {"tomorrow", "00:00"}, {"noon", "12:00"}, {"fika", "15:00"}, {"teatime", "16:00"}};
  const std::string clock =
      names.contains(plain) ? names.at(plain) : std::string(cut(plain, ':').first.size() == 1 ? "0" : "") + plain;
  if (const std::optional<Time> time = next_time_of_day(clock, now)) return *time;
  return bad_input("{} is not a time to begin at", quote(text)).help("write now+2hours, 16:00 or 2026-03-02T09:15");
}

Strings exported(const Strings& environment, std::string_view list) {
  const Strings items = export_items(list);
  const auto has = [&](std::string_view word) {
    return std::ranges::any_of(items, [&](const auto& item) { return same_but_for_case(item, word); });
  };
  Strings kept;
  for (const std::string& variable : environment) {
    const std::string name(cut(variable, '=').first);
    // These are what a login would give, and what the job needs to find its queue and Slurm's commands.
    const bool is_basic =
        is_among(name, "HOME USER LOGNAME SHELL PATH") || name.starts_with("SLURM_") || name.starts_with("BERTH_");
    const bool is_replaced =
        std::ranges::any_of(items, [&](const std::string& item) { return item.starts_with(name + "="); });
    if (!is_replaced && (list.empty() || has("ALL") || is_basic || std::ranges::count(items, name) > 0))
      kept.push_back(variable);
  }
  std::ranges::copy_if(items, std::back_inserter(kept), [](const std::string& item) { return contains(item, "="); });
  return kept;
}

}  // namespace berth::formats::slurm
