// What a job's owner wants to be told, and one thing that is told.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/codec.h"
#include "base/result.h"
#include "base/time.h"
#include "model/job.h"

namespace berth {

// These are stored by number: append only.
enum class NoticeEvent : std::uint8_t { kStart, kEnd, kFail, kLimit, kIdle, kPreempt };

std::string_view to_string(NoticeEvent event);

class NoticeEvents {
 public:
  NoticeEvents() = default;
  NoticeEvents(std::initializer_list<NoticeEvent> events);

  [[nodiscard]] bool empty() const { return bits_ == 0; }
  [[nodiscard]] bool has(NoticeEvent event) const { return !(*this & NoticeEvents{event}).empty(); }
  [[nodiscard]] NoticeEvents without(NoticeEvents others) const { return of(bits_ & ~others.bits_); }
  NoticeEvents operator|(NoticeEvents others) const { return of(bits_ | others.bits_); }
  NoticeEvents operator&(NoticeEvents others) const { return of(bits_ & others.bits_); }

  BERTH_FIELDS(bits_)

 private:
  static NoticeEvents of(std::uint32_t bits);

  std::uint32_t bits_ = 0;
};

// "start,fail", "all" or "none".
Result<NoticeEvents> parse_notice_events(std::string_view list);
std::string to_string(NoticeEvents events);

struct Notices {
  std::string command;  // For sh.
  NoticeEvents command_events = {NoticeEvent::kEnd};
  std::string mail_address;  // Empty for the owner's own.
  NoticeEvents mail_events;
  BERTH_FIELDS(command, command_events, mail_address, mail_events)

  // Those for which the command is run or a mail is sent.
  [[nodiscard]] NoticeEvents events() const { return command.empty() ? mail_events : command_events | mail_events; }
};

// For how long before a time limit it counts as nearly reached.
Seconds notice_before(Seconds time_limit);

struct Notice {
  JobId job;
  NoticeEvent event = NoticeEvent::kEnd;  // Never kFail: whether an end is told as a failure depends on who asks.
  std::string name;
  Outcome outcome;
  std::string what;  // Such as "has started".
  BERTH_FIELDS(job, event, name, outcome, what)

  // The event under which this is told to somebody who wants those, if it is told at all. An end is told once, as
  // `fail` if it is a failure and that is wanted.
  [[nodiscard]] std::optional<NoticeEvent> told_as(NoticeEvents wanted) const;
  // "job 12 (train) has started", as one printable line.
  [[nodiscard]] std::string sentence() const;
};

Notice start_notice(const JobId& job, std::string name);
Notice limit_notice(const JobId& task, std::string name, Seconds time_limit);
// `outcome` is that of the first task that failed or, if none did, of the first that did not complete.
Notice end_notice(const JobId& job, std::string name, Outcome outcome, const TaskCounts& counts);

}  // namespace berth
