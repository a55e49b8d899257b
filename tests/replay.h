#pragma once

// Runs jobs through the real scheduler in simulated time, for the property tests and for bench/replay.cpp.

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "sched/scheduler.h"

namespace berth::replay {

struct Job {
  sched::Waiting waiting;  // Its number is its place in the list, from 1.
  Time arrives;
  Seconds runs{};
  std::optional<Time> started;
};

struct Planner {
  std::function<void(const sched::Waiting&, Time)> add;
  std::function<std::vector<sched::Start>(const sched::Situation&)> pass;
};

inline Planner planner_of(sched::Scheduler& scheduler) {
  return {.add = [&](const sched::Waiting& job, Time now) { scheduler.set_ready(job, 1, now); },
          .pass = [&](const sched::Situation& situation) { return sched::starts_among(scheduler.pass(situation)); }};
}

// The jobs are in the order of arrival, and get their starts. It ends when nothing is left to happen.
inline void run(std::vector<Job>& jobs, const sched::Node& node, const Planner& planner, sched::Usage& usage) {
  std::multimap<Time, sched::Running> running;
  for (auto next = jobs.begin(); next != jobs.end() || !running.empty();) {
    const Time now = std::min(next == jobs.end() ? Time::max() : next->arrives,
                              running.empty() ? Time::max() : running.begin()->first);
    for (; !running.empty() && running.begin()->first == now; running.erase(running.begin())) {
      const sched::Running& job = running.begin()->second;
      usage.charge(job.user, job.rate, job.started, now);
    }
    for (; next != jobs.end() && next->arrives == now; ++next) planner.add(next->waiting, now);
    sched::Situation situation{.node = node, .now = now};
    for (const auto& [end, job] : running) situation.running.push_back(job);
    for (const sched::Start& start : planner.pass(situation)) {
      Job& job = jobs.at(static_cast<std::size_t>(start.job.job - 1));
      job.started = now;
      running.emplace(now + job.runs, sched::running_from(start, situation));
    }
  }
}

}  // namespace berth::replay
