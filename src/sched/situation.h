// What the scheduler is told of the machine for one pass, and what it answers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/time.h"
#include "model/job.h"
#include "sched/booking.h"
#include "sched/fit.h"
#include "sched/lines.h"
#include "sched/placement.h"
#include "sched/usage.h"

namespace berth::sched {

// A task that is running. The scheduler sees what it holds, and not what it asked for.
struct Running {
  JobId id;
  UserId user = 0;
  Booking booking;
  Time started;
  std::optional<Time> ends_by;
  bool is_preemptible = false;
  Seconds ran_before{};                // In its earlier attempts.
  std::optional<Time> stopping_since;  // It has been asked to stop, for whatever reason.
};

// Cards that the administrator has reserved for a time.
struct Window {
  std::uint32_t id = 0;
  Time from;
  Time until;
  std::optional<UserId> user;  // Without one it is for maintenance, and not even preemptible jobs run in it.
  std::vector<std::size_t> cards;

  [[nodiscard]] bool has(std::size_t card) const { return std::ranges::find(cards, card) != cards.end(); }
};

struct Situation {
  const Node& node;
  std::vector<Running> running;
  std::vector<std::size_t> away;  // Cards that others have, for nobody knows how long.
  std::vector<Window> windows;
  Seconds notice{};  // The longest that a preempted task takes to end.
  Time now;

  // What will be free at that time, if no job starts before it.
  [[nodiscard]] Room room_at(Time time) const;
  [[nodiscard]] Room room() const { return room_at(Time::min()); }
  // Whether an ordinary job can count on having the task's cards. It cannot if the task has outlasted its notice, as
  // one does that hangs in the driver.
  [[nodiscard]] bool gives_way(const Running& task) const;
  // When a task that is being stopped is taken to hang.
  [[nodiscard]] Time overdue_at(Time stopping_since) const;
  // The same machine without the tasks that give way.
  [[nodiscard]] Situation for_ordinary_jobs() const;
};

// Start the next task of a waiting job on the cards at these positions in Node::cards.
struct Start {
  Waiting job;
  std::vector<std::size_t> cards;
  bool is_preemptible = false;
};

// Preempt a running task. Its cards stay booked until it has ended.
struct Stop {
  JobId task;
  JobNumber for_job = 0;
  std::uint32_t for_window = 0;  // It is set if `for_job` is not.
};

using Action = std::variant<Start, Stop>;

std::vector<Start> starts_among(std::vector<Action> actions);
Running running_from(const Start& start, const Situation& situation);

}  // namespace berth::sched
