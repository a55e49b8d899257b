#include "model/notices.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace berth {
namespace {

// In the order of NoticeEvent.
constexpr std::array<std::string_view, 6> kEventNames = {"start", "end", "fail", "limit", "idle", "preempt"};

}  // namespace

std::string_view to_string(NoticeEvent event) { return kEventNames.at(static_cast<std::size_t>(event)); }

NoticeEvents::NoticeEvents(std::initializer_list<NoticeEvent> events) {
  for (const NoticeEvent event : events) bits_ |= 1U << static_cast<unsigned>(event);
}

NoticeEvents NoticeEvents::of(std::uint32_t bits) {
  NoticeEvents events;
  events.bits_ = bits;
  return events;
}

Result<NoticeEvents> parse_notice_events(std::string_view list) {
  NoticeEvents events;
  for (const std::string_view item : split(list, ',')) {
    const std::string word = lower(trim(item));
    if (word != "all" && word != "none" && std::ranges::count(kEventNames, word) == 0)
      return bad_input("{} is not an event", quote(item))
          .help("there are start, end, fail, limit, idle and preempt, and also all and none");
    for (std::size_t i = 0; i < kEventNames.size(); ++i) {
      if (word == "all" || word == kEventNames.at(i)) events = events | NoticeEvents{static_cast<NoticeEvent>(i)};
    }
  }
  return events;
}

std::string to_string(NoticeEvents events) {
  Strings names;
  for (std::size_t i = 0; i < kEventNames.size(); ++i) {
    if (events.has(static_cast<NoticeEvent>(i))) names.emplace_back(kEventNames.at(i));
  }
  return join(names, ",");
}

// A tenth of the limit, but a minute at least, unless that is more than half of it.
Seconds notice_before(Seconds time_limit) { return std::max(time_limit / 10, std::min(time_limit / 2, Seconds(60))); }

std::optional<NoticeEvent> Notice::told_as(NoticeEvents wanted) const {
  if (event == NoticeEvent::kEnd && is_failure(outcome.state) && wanted.has(NoticeEvent::kFail))
    return NoticeEvent::kFail;
  if (wanted.has(event)) return event;
  return std::nullopt;
}

std::string Notice::sentence() const {
  return printable(fmt::format("job {}{} {}", to_string(job), name.empty() ? "" : " (" + name + ")", what));
}

Notice start_notice(const JobId& job, std::string name) {
  return {.job = job,
          .event = NoticeEvent::kStart,
          .name = std::move(name),
          .outcome = {.state = JobState::kRunning},
          .what = "has started"};
}

Notice limit_notice(const JobId& task, std::string name, Seconds time_limit) {
  return {.job = task,
          .event = NoticeEvent::kLimit,
          .name = std::move(name),
          .outcome = {.state = JobState::kRunning},
          .what = fmt::format("has nearly reached its time limit of {}", format_duration(time_limit))};
}

Notice end_notice(const JobId& job, std::string name, Outcome outcome, const TaskCounts& counts) {
  std::string what = counts.total() > 1 ? "has ended: " + describe(counts) : "is " + describe(outcome);
  return {.job = job, .name = std::move(name), .outcome = std::move(outcome), .what = std::move(what)};
}

}  // namespace berth
