#include <array>
#include <optional>

#include "base/text.h"
#include "model/notices.h"
#include "requests/table/rows.h"

namespace berth::requests {
namespace {

// An empty command undoes a personal default.
Result<> parse_notify(const GivenOption& option, RequestDraft& draft) {
  draft.request.notices.command = option.value;
  return {};
}

Result<> parse_notify_on(const GivenOption& option, RequestDraft& draft) {
  draft.request.notices.command_events = TRY(parse_notice_events(option.value));
  return {};
}

// Nothing for a type that berth has no event for.
std::optional<NoticeEvents> events_of_mail_type(const std::string& type) {
  using enum NoticeEvent;
  if (type == "none") return NoticeEvents();
  if (type == "begin") return NoticeEvents{kStart};
  if (type == "end") return NoticeEvents{kEnd};
  if (is_among(type, "fail time_limit")) return NoticeEvents{kFail};
  if (type == "requeue") return NoticeEvents{kPreempt};
  if (type == "all") return NoticeEvents{kStart, kEnd, kFail, kPreempt};
  if (is_among(type, "time_limit_90 time_limit_80 time_limit_50")) return NoticeEvents{kLimit};
  return std::nullopt;
}

// A type that berth lacks is no reason to refuse the job.
Result<> parse_mail_type(const GivenOption& option, RequestDraft& draft) {
  NoticeEvents events;
  for (const std::string_view type : split(option.value, ',')) {
    const std::optional<NoticeEvents> more = events_of_mail_type(lower(type));
    if (!more) draft.ignored.push_back(fmt::format("--mail-type={}", type));
    events = events | more.value_or(NoticeEvents());
  }
  draft.request.notices.mail_events = events;
  return {};
}

Result<> parse_mail_user(const GivenOption& option, RequestDraft& draft) {
  draft.request.notices.mail_address = option.value;
  return {};
}

constexpr Commands kNotifiedCommands = kBerthCommands + Commands{Command::kSbatch};

constexpr std::array kNoticeRows = {
    OptionRow{.option = {"notify", 0, "COMMAND", "have sh run this when the job ends (default $BERTH_NOTIFY)", 1},
              .taken_by = kNotifiedCommands,
              .parse = parse_notify,
              .local = done_by_berth(),
              .sbatch = done_by_berth(),
              .qsub = done_by_berth()},
    OptionRow{.option = {"notify-on", 0, "EVENTS", "when instead: any of start,end,fail,limit,idle,preempt", 1},
              .taken_by = kNotifiedCommands,
              .parse = parse_notify_on,
              .local = done_by_berth(),
              .sbatch = done_by_berth(),
              .qsub = done_by_berth()},
    OptionRow{.option = {"mail-type", 0, "LIST"},
              .taken_by = kEveryCommand,
              .parse = parse_mail_type,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = done_by_berth()},
    OptionRow{.option = {"mail-user", 0, "ADDRESS"},
              .taken_by = kEveryCommand,
              .parse = parse_mail_user,
              .local = done_by_berth(),
              .sbatch = passed_on(),
              .qsub = done_by_berth()},
};

}  // namespace

std::span<const OptionRow> notice_rows() { return kNoticeRows; }

}  // namespace berth::requests
