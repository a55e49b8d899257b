#include "formats/kernel_log.h"

#include <algorithm>

#include "base/text.h"

namespace berth::formats {
namespace {

constexpr std::string_view kMonthNames = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
constexpr std::string_view kNoticeOfLoss = "fallen off the bus and is not responding";
constexpr std::string_view kDetailOfLoss = "GPU has fallen off the bus and is not responding to commands.";

std::string_view next_word(std::string_view& text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trim(text.substr(word.size()));
  return word;
}

std::optional<Time> local_moment(std::string_view year, std::string_view month, std::string_view day,
                                 std::string_view clock) {
  const std::vector<std::string_view> months = words(kMonthNames);
  const auto found = std::ranges::find(months, month);
  if (found == months.end() || !is_digits(year) || !is_digits(day)) return std::nullopt;
  const Result<Time> time =
      parse_moment(fmt::format("{}-{:02}-{:0>2}T{}", year, found - months.begin() + 1, day, clock), Time());
  return time ? std::optional(*time) : std::nullopt;
}

// "Mar  2 09:15:04", "2026-03-02T09:15:04,5+01:00" or "1772442904.5".
std::optional<Time> take_time(std::string_view& line, Time written) {
  std::string_view rest = line;
  std::string first(next_word(rest));
  std::optional<Time> time;
  if (is_among(first, kMonthNames)) {
    const std::string_view day = next_word(rest);
    const std::string_view clock = next_word(rest);
    const Time latest = written + std::chrono::days(1);
    const int year =
        static_cast<int>(std::chrono::year_month_day(std::chrono::floor<std::chrono::days>(latest)).year());
    time = local_moment(std::to_string(year), first, day, clock);
    if (!time || *time > latest) time = local_moment(std::to_string(year - 1), first, day, clock);
  } else if (first.size() > 18 && first[10] == 'T') {
    std::ranges::replace(first, ',', '.');
    if (const Result<Time> parsed = parse_moment(first, written)) time = *parsed;
  } else if (first.find('.') == 10 && is_digits(first.substr(0, 10))) {
    time = Time(Seconds(to_number<std::int64_t>(first.substr(0, 10)).value_or(0)));
  }
  if (time) line = rest;
  return time;
}

// "[  812.204]" or "[Mon Mar  2 09:15:04 2026]".
bool take_brackets(std::string_view& line, LoggedFault& logged) {
  if (!line.starts_with('[')) return false;
  const auto [inside, rest] = cut(line.substr(1), ']');
  const std::vector<std::string_view> parts = words(inside);
  const auto time = parts.size() == 5 ? local_moment(parts[4], parts[1], parts[2], parts[3]) : std::nullopt;
  const auto seconds =
      parts.size() == 1 && contains(inside, ".") ? to_number<std::uint32_t>(cut(parts[0], '.').first) : std::nullopt;
  if (!time && !seconds) return false;
  if (time) std::tie(logged.fault.time, logged.has_time) = std::pair(*time, true);
  if (seconds) logged.uptime = Seconds(*seconds);
  line = trim(rest);
  return true;
}

// Leaves the kernel's message, or nothing of a line that another program wrote. False if the line has no stamp.
bool take_stamp(std::string_view& line, Time written, LoggedFault& logged) {
  if (line.starts_with('<')) line = cut(line, '>').second;
  // "priority,sequence,microseconds,flags;"
  if (const std::vector<std::string_view> fields = split(cut(line, ';').first, ',');
      fields.size() >= 4 && is_digits(fields[0]) && is_digits(fields[2])) {
    logged.sequence = to_number<std::uint64_t>(fields[1]);
    logged.uptime = Seconds(to_number<std::int64_t>(fields[2]).value_or(0) / 1'000'000);
    line = cut(line, ';').second;
    return true;
  }
  const std::optional<Time> time = take_time(line, written);
  if (time) std::tie(logged.fault.time, logged.has_time) = std::pair(*time, true);
  const bool has_brackets = take_brackets(line, logged);
  std::string_view rest = line;
  const std::string_view host = next_word(rest);
  if (host == "kernel:" || next_word(rest) == "kernel:") {
    if (host != "kernel:") logged.fault.host = cut(host, '.').first;
    line = rest;
    take_brackets(line, logged);
  }
  return time || has_brackets;
}

std::string address_in(std::string_view text) {
  if (text.starts_with("PCI:")) text.remove_prefix(4);
  if (text.ends_with(':')) text.remove_suffix(1);
  return normalise_pci(text).value_or("");
}

// "(PCI:0000:07:00 GPU-I:03): 94, pid=77, name=a, ..."
bool read_numbered(std::string_view text, Fault& fault) {
  if (!text.starts_with('(')) return false;
  const auto [place, rest] = cut(text.substr(1), ')');
  const auto [number, said] = cut(cut(rest, ':').second, ',');
  const std::optional<std::uint32_t> code = to_number<std::uint32_t>(trim(number));
  fault.pci = address_in(cut(place, ' ').first);
  fault.code = code.value_or(0);
  fault.detail = shorten(printable(trim(said)), 300);
  // A user chooses the process's name, which has up to 15 bytes. It must not decide how grave the fault is.
  std::string_view judged = said;
  if (const std::size_t name = said.find("name="); name != std::string_view::npos) {
    const std::size_t end = said.substr(0, name + 21).rfind(',');
    judged = end != std::string_view::npos && end > name ? said.substr(end + 1) : "";
  }
  fault.cause = fault.kind == "xid" ? cause_of_xid(fault.code, judged) : Cause::kUnclear;
  return code && !fault.pci.empty();
}

// The text up to the first newline inside a message, which /dev/kmsg writes as "\x0a" and rsyslog as "#012".
std::string_view before_escaped_newline(std::string_view text) {
  return text.substr(0, std::min(text.find("\\x0a"), text.find("#012")));
}

}  // namespace

bool is_kernel_log_line(std::string_view line) {
  LoggedFault ignored;
  return line.starts_with("NVRM: ") || line.starts_with("-- ") ||
         (!line.starts_with('{') && take_stamp(line, Time(), ignored));
}

LoggedFault KernelLog::off_the_bus(LoggedFault logged, std::string_view detail) {
  constexpr std::uint32_t kOffTheBus = 79;
  Fault& fault = logged.fault;
  fault.code = kOffTheBus;
  fault.cause = Cause::kHardware;
  fault.detail = shorten(printable(detail), 300);
  fault.uuid = uuids_[fault.host][fault.pci];
  return logged;
}

// `text` starts with the card's address, and may hold the rest of the notice too.
std::optional<LoggedFault> KernelLog::begin_notice(LoggedFault logged, std::string_view text) {
  std::string_view first_line = before_escaped_newline(text);
  logged.fault.pci = address_in(next_word(first_line));
  if (logged.fault.pci.empty()) return std::nullopt;
  notices_.erase(logged.fault.host);
  if (contains(text, kNoticeOfLoss)) return off_the_bus(logged, kDetailOfLoss);
  notices_.emplace(logged.fault.host, logged);
  return std::nullopt;
}

std::optional<LoggedFault> KernelLog::continue_notice(const std::string& host, std::string_view text) {
  if (!text.starts_with("NVRM: ") || text.ends_with("installed in this system has")) return std::nullopt;
  // Any other line of the driver's ends the notice. Its other complaints about a card start with the same words.
  const auto notice = notices_.extract(host);
  if (notice.empty() || !contains(text, kNoticeOfLoss)) return std::nullopt;
  return off_the_bus(notice.mapped(), kDetailOfLoss);
}

std::optional<LoggedFault> KernelLog::read(std::string_view line) {
  constexpr std::string_view kStartOfNotice = "NVRM: The NVIDIA GPU ";
  if (!contains(line, "NVRM:") && !contains(line, "SXid") && !contains(line, "Linux version ")) return std::nullopt;
  LoggedFault logged{.fault = {.kind = "xid"}};
  Fault& fault = logged.fault;
  line = trim(line);
  if (take_stamp(line, written_, logged) || !fault.host.empty()) last_host_ = fault.host;
  fault.since = fault.time;
  if (line.starts_with("Linux version ")) {
    uuids_.erase(fault.host);
    notices_.erase(fault.host);
  }
  if (line.starts_with(kStartOfNotice)) {
    last_host_ = fault.host;
    return begin_notice(logged, line.substr(kStartOfNotice.size()));
  }
  if (std::optional<LoggedFault> completed = continue_notice(last_host_, line)) return completed;

  const std::string_view source = next_word(line);
  const std::string_view subject = next_word(line);
  if (source.starts_with("nvidia-nvswitch") && subject == "SXid") {
    fault.kind = "sxid";
    return read_numbered(line, fault) ? std::optional(logged) : std::nullopt;
  }
  if (source != "NVRM:") return std::nullopt;
  if (subject == "GPU") {
    if (line.starts_with("at ")) next_word(line);
    fault.pci = address_in(next_word(line));
    if (line.starts_with("GPU-") && !contains(line, "?") && !fault.pci.empty())
      uuids_[fault.host][fault.pci] = shorten(printable(next_word(line)), 64);
    if (fault.pci.empty() || !contains(line, "fallen off the bus")) return std::nullopt;
    return off_the_bus(logged, line);
  }
  if (subject != "Xid" || !read_numbered(line, fault)) return std::nullopt;
  fault.uuid = uuids_[fault.host][fault.pci];
  return logged;
}

}  // namespace berth::formats
