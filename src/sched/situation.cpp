#include "sched/situation.h"

#include <algorithm>
#include <utility>

namespace berth::sched {

Room Situation::room_at(Time time) const {
  Room left = idle_room(node);
  for (const std::size_t card : away) left.cards[card] = 0;
  for (const Running& job : running) {
    if (!job.ends_by || *job.ends_by > time) left.take(job.booking, node);
  }
  return left;
}

Time Situation::overdue_at(Time stopping_since) const {
  constexpr Seconds kTimeToDie{10};
  return stopping_since + notice + kTimeToDie;
}

bool Situation::gives_way(const Running& task) const {
  return task.is_preemptible && (!task.stopping_since || now < overdue_at(*task.stopping_since));
}

Situation Situation::for_ordinary_jobs() const {
  Situation seen = *this;
  std::erase_if(seen.running, [this](const Running& task) { return gives_way(task); });
  return seen;
}

std::vector<Start> starts_among(std::vector<Action> actions) {
  std::vector<Start> starts;
  for (Action& action : actions) {
    if (auto* const start = std::get_if<Start>(&action)) starts.push_back(std::move(*start));
  }
  return starts;
}

Running running_from(const Start& start, const Situation& situation) {
  const Waiting& job = start.job;
  Running running{.id = {.number = job.job},
                  .user = job.user,
                  .booking = booking_for(job.resources, start.cards, situation.node),
                  .started = situation.now,
                  .is_preemptible = start.is_preemptible};
  if (job.span) running.ends_by = situation.now + *job.span;
  return running;
}

}  // namespace berth::sched
