#pragma once

// Runs jobs through the real scheduler in simulated time, for the property tests and for bench/replay/.

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "sched/preemption.h"
#include "sched/scheduler.h"

namespace berth::replay {

struct Stretch {
  Time start;
  Time end;
};

struct Job {
  sched::Waiting waiting;  // Its number is its place in the list, from 1.
  Time arrives;
  Seconds runs{};
  std::vector<Stretch> stretches;

  [[nodiscard]] std::optional<Time> started() const {
    return stretches.empty() ? std::nullopt : std::optional(stretches.front().start);
  }
  // All the time from its arrival to its end that its own work did not take. It must have run.
  [[nodiscard]] Seconds wait() const { return stretches.back().end - arrives - runs; }
  [[nodiscard]] Seconds has_run() const {
    Seconds sum{};
    for (const Stretch& each : stretches) sum += each.end - each.start;
    return sum;
  }
};

// The machine, and how its jobs take to being preempted. They keep their progress.
struct World {
  const sched::Node& node;
  std::vector<sched::Window> windows;
  Seconds notice{};   // A preempted job goes on for this long.
  Seconds restart{};  // What each restart adds to a job's work.
};

// It decides in place of the scheduler, or looks on while that does.
using Pass = std::function<std::vector<sched::Action>(const sched::Situation&)>;

class Replay {
 public:
  // The jobs are in the order of arrival.
  Replay(std::vector<Job>& jobs, World world, sched::Scheduler& scheduler)
      : jobs_(jobs), world_(std::move(world)), scheduler_(scheduler) {}

  // Gives the jobs their stretches, and ends when nothing is left to happen.
  void run(const Pass& pass) {
    for (std::optional<Time> now = next_event(); now; now = next_event()) {
      while (!running_.empty() && running_.begin()->first == now)
        end(running_.extract(running_.begin()).mapped(), *now);
      for (; arrived_ < jobs_.size() && jobs_[arrived_].arrives == now; ++arrived_)
        scheduler_.set_ready(jobs_[arrived_].waiting, 1, *now);
      sched::Situation situation{.node = world_.node, .windows = world_.windows, .notice = world_.notice, .now = *now};
      for (const auto& [end, task] : running_) situation.running.push_back(task);
      for (const sched::Action& action : pass(situation))
        std::visit([&](const auto& each) { carry_out(each, situation); }, action);
    }
  }
  void run() {
    run([this](const sched::Situation& situation) { return scheduler_.pass(situation); });
  }

 private:
  [[nodiscard]] std::optional<Time> next_event() const {
    const Time next = std::min({arrived_ < jobs_.size() ? jobs_[arrived_].arrives : Time::max(),
                                running_.empty() ? Time::max() : running_.begin()->first,
                                scheduler_.next_review().value_or(Time::max())});
    return next == Time::max() ? std::nullopt : std::optional(next);
  }

  Job& job_of(JobNumber number) { return jobs_.at(static_cast<std::size_t>(number - 1)); }
  // What is left for the job's next stretch to do.
  [[nodiscard]] Seconds work_left(const Job& job) const {
    return job.runs + (std::ssize(job.stretches) * world_.restart) - job.has_run();
  }

  void carry_out(const sched::Start& start, const sched::Situation& situation) {
    const Job& job = job_of(start.job.job);
    scheduler_.set_ready(job.waiting, 0, situation.now);
    sched::Running task = sched::running_from(start, situation);
    task.ran_before = job.has_run();
    running_.emplace(situation.now + work_left(job), std::move(task));
  }

  void carry_out(const sched::Stop& stop, const sched::Situation& situation) {
    auto task =
        running_.extract(std::ranges::find(running_, stop.task, [](const auto& each) { return each.second.id; }));
    task.key() = std::min(task.key(), situation.now + world_.notice);
    task.mapped().stopping_since = situation.now;
    running_.insert(std::move(task));
  }

  void end(const sched::Running& task, Time now) {
    Job& job = job_of(task.id.number);
    const bool is_done = now - task.started >= work_left(job);
    job.stretches.push_back({.start = task.started, .end = now});
    scheduler_.charge(task, now, world_.node);
    if (is_done) return scheduler_.lengths().add({task.user, job.waiting.resources.gpus}, task.started, job.has_run());
    job.waiting.round = sched::round_after(job.has_run());
    scheduler_.set_ready(job.waiting, 1, now);
  }

  std::vector<Job>& jobs_;
  World world_;
  sched::Scheduler& scheduler_;
  std::size_t arrived_ = 0;
  std::multimap<Time, sched::Running> running_;  // By their ends, which the scheduler is not told.
};

// Strict first come, first served, which is what the scheduler is compared with.
inline Pass first_come_first_served(const std::vector<Job>& jobs) {
  return [&jobs, next = std::size_t{0}](const sched::Situation& situation) mutable {
    const sched::Node& node = situation.node;
    std::vector<sched::Action> starts;
    for (sched::Room room = situation.room(); next < jobs.size() && jobs[next].arrives <= situation.now; ++next) {
      const Resources& wanted = jobs[next].waiting.resources;
      const auto cards = sched::place(wanted, sched::candidates_for(wanted, node), room, node);
      if (!cards) break;
      room.take(sched::booking_for(wanted, *cards, node), node);
      starts.emplace_back(sched::Start{.job = jobs[next].waiting, .cards = *cards});
    }
    return starts;
  };
}

}  // namespace berth::replay
