#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "engines/sge/applied.h"
#include "engines/sge/hooks.h"
#include "engines/sge/setup/jsv_trial.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/signals.h"
#include "sys/sockets.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

// The server JSV. qmaster sends START, then a job's PARAM and ENV lines, then BEGIN; the answer is the lines that
// change the job, and a RESULT. It escapes nothing, so an argument or a variable with line breaks can pass for more
// lines. Therefore whatever request is believed here is also written back, and the engine debits just that.

namespace berth::engines::sge {
namespace {

class Lines {
 public:
  explicit Lines(int fd) : fd_(fd) {}

  std::optional<std::string> next() {
    while (unread_.find('\n', start_) == std::string::npos) {
      unread_.erase(0, std::exchange(start_, 0));
      if (sys::read_some(fd_, unread_, "").value_or(0) == 0) return std::nullopt;
    }
    const std::size_t begin = std::exchange(start_, unread_.find('\n', start_) + 1);
    return unread_.substr(begin, start_ - begin - 1);
  }

  // After its true BEGIN, qmaster waits.
  [[nodiscard]] bool goes_on() const {
    return start_ < unread_.size() || (::isatty(fd_) == 0 && has_input_within(Millis(2)));
  }

 private:
  [[nodiscard]] bool has_input_within(Millis patience) const {
    pollfd input{.fd = fd_, .events = POLLIN};
    return sys::wait_for({&input, 1}, sys::deadline_in(patience)) && (input.revents & POLLIN) != 0;
  }

  int fd_;
  std::string unread_;
  std::size_t start_ = 0;
};

struct Answer {
  Strings changes;
  std::string rejection;  // The whole line.
};

Answer rejected(std::string_view why) {
  return {.rejection = fmt::format("RESULT STATE REJECT berth: {}", printable(why))};
}

// The JSV that the site had before. It sees each job first, and stays running as it would under qmaster.
class SiteJsv {
 public:
  Result<Answer> verify(const std::string& url, const Strings& job) {
    const std::string path = url.substr(url.find('/') == std::string::npos ? 0 : url.find('/'));
    const auto status = sys::status_of(path);
    if (!link_ || !status || std::exchange(changed_, status->st_mtime) != status->st_mtime) TRY(start(path));
    Result<Answer> answer = converse(job);
    if (!answer) link_.close();
    return in_context(path, std::move(answer));
  }

 private:
  Result<> start(const std::string& path) {
    auto [ours, theirs] = TRY(sys::socket_pair());
    TRY(sys::spawn_with_streams(path, {path}, sys::current_environment(), {theirs.get(), theirs.get(), STDERR_FILENO}));
    link_ = std::move(ours);
    lines_ = Lines(link_.get());
    if (const auto status = sys::status_of(path)) changed_ = status->st_mtime;
    return {};
  }

  // The lines before the first that starts with `last`, and that one.
  Result<Strings> hear_until(std::string_view last) {
    for (Strings heard; const std::optional<std::string> line = lines_.next();) {
      if (line->starts_with("ERROR")) return fail("{}", *line);
      heard.push_back(*line);
      if (line->starts_with(last)) return heard;
    }
    return fail("it ended without an answer");
  }

  Result<Answer> converse(Strings job) {
    TRY(sys::write_all(link_.get(), "START\n", "the site's JSV"));
    if (std::ranges::count(TRY(hear_until("STARTED")), "SEND ENV") == 0)
      std::erase_if(job, [](const std::string& line) { return !line.starts_with("PARAM "); });
    TRY(sys::write_all(link_.get(), join(job, "\n") + "\nBEGIN\n", "the site's JSV"));
    Answer answer{.changes = TRY(hear_until("RESULT"))};
    const std::string result = answer.changes.back();
    answer.changes.pop_back();
    const std::vector<std::string_view> parts = words(result);
    const std::string_view state =
        parts.size() > 2 && parts[1] == "STATE" ? parts[2] : parts[std::min<std::size_t>(1, parts.size() - 1)];
    if (state != "CORRECT")
      std::erase_if(answer.changes, [](const std::string& line) { return !line.starts_with("LOG "); });
    if (!is_among(state, "CORRECT ACCEPT")) answer.rejection = result;
    return answer;
  }

  sys::Fd link_;
  Lines lines_{-1};
  time_t changed_ = 0;
};

// The last value of a parameter that goes by any of `names`.
std::string_view parameter(const Strings& job, std::string_view names) {
  std::string_view value;
  for (const std::string& line : job) {
    const auto [kind, rest] = cut(line, ' ');
    if (kind == "PARAM" && is_among(cut(rest, ' ').first, names)) value = cut(rest, ' ').second;
  }
  return value;
}

// One of a job's lists of hard requests.
struct HardRequests {
  std::optional<std::string> gpus;
  Strings others;
};

HardRequests hard_requests(const Applied& applied, const Strings& job, std::string_view names) {
  HardRequests requests;
  for (const std::string_view request : split(parameter(job, names), ',')) {
    const auto [name, value] = cut(request, '=');
    if (name == applied.resource || name == applied.shortcut) {
      requests.gpus = value;
    } else if (!request.empty()) {
      requests.others.emplace_back(request);
    }
  }
  return requests;
}

Result<std::uint32_t> checked_amount(const Applied& applied, const std::string& amount, bool may_divide) {
  const std::optional<std::uint32_t> thousandths = formats::sge::thousandths_in(amount);
  if (thousandths && (*thousandths % 1000 == 0 || may_divide)) return *thousandths;
  return fail("{}={} is not a whole number of GPUs", applied.resource, shorten(amount, 40));
}

// The changes that leave the job with `variable` as its only grant.
Answer granting(const std::string& variable, const Strings& job) {
  Answer answer;
  for (const std::string& line : job) {
    const std::vector<std::string_view> parts = words(std::string_view(line).substr(0, 200));
    if (parts.size() > 2 && parts[0] == "ENV" && parts[2].starts_with(formats::sge::kGrantPrefix) &&
        parts[2] != variable)
      answer.changes.push_back(fmt::format("ENV DEL {}", parts[2]));
  }
  answer.changes.push_back(fmt::format("ENV ADD {} 1", variable));
  return answer;
}

Result<Answer> stamp(const Applied& applied, const Strings& job) {
  const bool may_divide = applied.per == formats::sge::Per::kSlot && !parameter(job, "pe_name").empty();
  HardRequests global = hard_requests(applied, job, "l_hard global_l_hard");
  const std::optional<std::string> master = hard_requests(applied, job, "master_l_hard").gpus;
  const std::optional<std::string> slave = hard_requests(applied, job, "slave_l_hard").gpus;
  // These need not be written back, because the wrapper takes them from the engine itself.
  if (!global.gpus && (master || slave)) {
    TRY(checked_amount(applied, master.value_or("0"), false));
    TRY(checked_amount(applied, slave.value_or("0"), may_divide));
    return granting(std::string(formats::sge::kScopedGrant), job);
  }

  const std::string amount = global.gpus.value_or(applied.usual == "NONE" ? "0" : applied.usual);
  const formats::sge::GrantedCount grant{.per = applied.per,
                                         .thousandths = TRY(checked_amount(applied, amount, may_divide)),
                                         .map = applied.is_map ? applied.resource : ""};
  Answer answer = granting(formats::sge::variable_for(grant), job);
  global.others.push_back(fmt::format("{}={}", applied.resource, amount));
  if (grant.thousandths > 0) answer.changes.push_back("PARAM l_hard " + join(global.others, ","));
  return answer;
}

Answer judge(const std::string& folder, Strings job, SiteJsv& site) {
  const Result<Applied> applied = read_applied(folder);
  if (!applied) return rejected(applied.error().message);
  if (parameter(job, "N") == kTrialName) return rejected(kTrialPassed);
  Result<Answer> first = applied->site_jsv.empty() ? Answer() : site.verify(applied->site_jsv, job);
  if (!first) return rejected(first.error().message);
  if (!first->rejection.empty()) return *std::move(first);
  append(job, first->changes);
  const Result<Answer> stamped = stamp(*applied, job);
  Answer second = stamped ? *stamped : rejected(stamped.error().message);
  second.changes.insert(second.changes.begin(), first->changes.begin(), first->changes.end());
  return second;
}

Result<> say(const Strings& lines) {
  return sys::write_all(STDOUT_FILENO, join(lines, "\n") + "\n", "standard output");
}

}  // namespace

Result<> run_jsv(const std::string& folder) {
  sys::ignore_signal(SIGPIPE);
  sys::ignore_signal(SIGCHLD);
  Lines qmaster(STDIN_FILENO);
  SiteJsv site;
  for (std::optional<std::string> line; (line = qmaster.next()) && line != "QUIT";) {
    if (line != "START") continue;
    TRY(say({"SEND ENV", "STARTED"}));
    Strings job;
    while ((line = qmaster.next()) && (line != "BEGIN" || qmaster.goes_on())) {
      if (line->starts_with("PARAM ") || line->starts_with("ENV ")) job.push_back(*line);
    }
    Answer answer = judge(folder, std::move(job), site);
    answer.changes.push_back(answer.rejection.empty() ? "RESULT STATE CORRECT" : answer.rejection);
    TRY(say(answer.changes));
  }
  return {};
}

}  // namespace berth::engines::sge
