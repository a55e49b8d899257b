#include "queue/attempt_file.h"

#include <sys/file.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "sys/file_identity.h"
#include "sys/files.h"

namespace berth::queue {
namespace {

constexpr std::string_view kFirstLine = "berth-attempt 1";
constexpr std::size_t kLongestLine = 600;

struct StopLine {
  std::string_view word;
  std::optional<std::string> lifecycle::StopRequests::* request;
};
// In the order of lifecycle::StopKind.
constexpr std::array kStopLines = {StopLine{.word = "cancel", .request = &lifecycle::StopRequests::cancelled_by},
                                   StopLine{.word = "requeue", .request = &lifecycle::StopRequests::requeued_by},
                                   StopLine{.word = "preempt", .request = &lifecycle::StopRequests::preempted},
                                   StopLine{.word = "over-share", .request = &lifecycle::StopRequests::over_share}};

std::string_view take_word(std::string_view& text) {
  const auto [word, rest] = cut(text, ' ');
  text = rest;
  return word;
}

std::optional<sys::ProcessId> parse_process(std::string_view text) {
  const auto pid = to_number<pid_t>(take_word(text));
  const auto ticks = to_number<std::uint64_t>(take_word(text));
  if (!pid || !ticks) return std::nullopt;
  return sys::ProcessId{.pid = *pid, .alive_at = *ticks};
}

std::optional<Ending> parse_ending(std::string_view text) {
  const auto seconds = to_number<Seconds::rep>(take_word(text));
  const Result<JobState> state = parse_job_state(take_word(text));
  const auto exit_code = to_number<int>(take_word(text));
  const auto signal = to_number<int>(take_word(text));
  if (!seconds || !state || !has_ended(*state)) return std::nullopt;
  return Ending{.time = Time(Seconds(*seconds)),
                .outcome = {.state = *state, .exit_code = exit_code, .signal = signal, .reason = std::string(text)}};
}

std::string or_dash(std::optional<int> number) { return number ? std::to_string(*number) : "-"; }

std::string as_line(std::string_view text) { return shorten(printable(text), kLongestLine) + '\n'; }

std::string process_line(std::string_view kind, const sys::ProcessId& process) {
  return fmt::format("{} {} {}", kind, process.pid, process.alive_at);
}

std::string end_line(const Ending& ending) {
  const Outcome& outcome = ending.outcome;
  return fmt::format("end {} {} {} {} {}", ending.time.time_since_epoch().count(), to_string(outcome.state),
                     or_dash(outcome.exit_code), or_dash(outcome.signal), outcome.reason);
}

std::string format_attempt(const Attempt& attempt) {
  std::string text = as_line(kFirstLine) + as_line("task " + attempt.task);
  if (attempt.is_copy) text += as_line("copy");
  if (attempt.supervisor) text += as_line(process_line("supervisor", *attempt.supervisor));
  if (attempt.started) text += as_line("start");
  if (attempt.process) text += as_line(process_line("process", *attempt.process));
  for (const auto& [word, request] : kStopLines) {
    if (const auto& words = attempt.requests.*request) text += as_line(fmt::format("{} {}", word, *words));
  }
  if (attempt.changed_limit) text += as_line(fmt::format("limit {}", attempt.changed_limit->count()));
  if (attempt.ending) text += as_line(end_line(*attempt.ending));
  return text;
}

}  // namespace

Attempt parse_attempt(std::string_view text) {
  Attempt attempt;
  for (std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    if (line == kFirstLine) attempt.recognised = true;
    const std::string_view kind = take_word(line);
    if (kind == "task") attempt.task = line;
    if (kind == "supervisor") attempt.supervisor = parse_process(line);
    if (kind == "start") attempt.started = true;
    if (kind == "process") attempt.process = parse_process(line);
    if (const auto* const stop = std::ranges::find(kStopLines, kind, &StopLine::word); stop != kStopLines.end())
      attempt.requests.*(stop->request) = line;
    if (kind == "copy") attempt.is_copy = true;
    if (const auto seconds = kind == "limit" ? to_number<std::uint32_t>(line) : std::nullopt) {
      attempt.changed_limit = Seconds(*seconds);
      ++attempt.limit_changes;
    }
    if (kind == "end") attempt.ending = parse_ending(line);
  }
  return attempt;
}

std::optional<std::string>& request_of_kind(lifecycle::StopRequests& requests, lifecycle::StopKind kind) {
  return requests.*kStopLines.at(static_cast<std::size_t>(kind)).request;
}

void take_over_requests(const Attempt& copy, Attempt& attempt) {
  for (const auto& [word, request] : kStopLines) {
    if (copy.requests.*request) attempt.requests.*request = copy.requests.*request;
  }
}

Result<AttemptFile> AttemptFile::create(const std::string& path, const JobId& id) {
  AttemptFile file(TRY(sys::open_file(path, O_RDWR | O_APPEND | O_CREAT)));
  if (!file.try_lock()) return fail("{} is still in use", path);
  // One that is there already is from an attempt that never started.
  if (::lseek(file.fd(), 0, SEEK_END) > 0 && ::ftruncate(file.fd(), 0) != 0) return os_error(errno, "write", path);
  TRY(sys::write_all(file.fd(), fmt::format("{}\ntask {}\n", kFirstLine, to_string(id)), path));
  return file;
}

Result<AttemptFile> AttemptFile::reuse(const std::string& old_path, const std::string& path, const JobId& id) {
  AttemptFile file = TRY(open(old_path));
  if (!file.try_lock() || !file.read().recognised) return fail("{} cannot be used again", old_path);
  // Not to nothing, which would make ext4 write the file out when it is closed.
  if (::ftruncate(file.fd(), kFirstLine.size() + 1) != 0) return os_error(errno, "write", old_path);
  TRY(file.append("task " + to_string(id)));
  TRY(sys::rename_to_new(old_path, path));
  return file;
}

Result<AttemptFile> AttemptFile::open(const std::string& path) {
  return AttemptFile(TRY(sys::open_file(path, O_RDWR | O_APPEND)));
}

Result<> AttemptFile::write_copy(const std::string& path, Attempt attempt) {
  attempt.is_copy = true;
  return sys::replace_file(path, format_attempt(attempt), 0600);
}

bool AttemptFile::is_at(const std::string& path) const { return sys::identity_of(path) == sys::identity_of(fd()); }

Result<> AttemptFile::rewrite(const Attempt& attempt) const {
  if (::ftruncate(fd(), 0) != 0) return os_error(errno, "write", "the job's attempt file");
  return sys::write_all(fd(), format_attempt(attempt), "the job's attempt file");
}

bool AttemptFile::try_lock() const { return ::flock(fd(), LOCK_EX | LOCK_NB) == 0; }

Attempt AttemptFile::read() const {
  std::array<char, 32 * kKiB> text;
  const ssize_t size = ::pread(fd(), text.data(), text.size(), 0);
  return parse_attempt({text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
}

Result<> AttemptFile::mark_supervisor(const sys::ProcessId& supervisor) const {
  return append(process_line("supervisor", supervisor));
}

Result<> AttemptFile::mark_start() const { return append("start"); }

Result<> AttemptFile::mark_process(const sys::ProcessId& process) const {
  // This runs between fork and exec, where each page of code or heap that is touched for the first time is a fault.
  constexpr std::string_view kKind = "process ";
  std::array<char, 64> line{};
  char* end = std::ranges::copy(kKind, line.begin()).out;
  end = std::to_chars(end, end + 16, process.pid).ptr;
  *end++ = ' ';
  end = std::to_chars(end, end + 24, process.alive_at).ptr;
  *end++ = '\n';
  return sys::write_all(fd(), {line.data(), end}, "the job's attempt file");
}

Result<> AttemptFile::mark_stop(lifecycle::StopKind kind, std::string_view words) const {
  return append(fmt::format("{} {}", kStopLines.at(static_cast<std::size_t>(kind)).word, words));
}

Result<> AttemptFile::mark_limit(Seconds limit) const { return append(fmt::format("limit {}", limit.count())); }

Result<> AttemptFile::mark_end(const Ending& ending) const { return append(end_line(ending)); }

Result<> AttemptFile::append(std::string_view line) const {
  return sys::write_all(fd(), as_line(line), "the job's attempt file");
}

}  // namespace berth::queue
