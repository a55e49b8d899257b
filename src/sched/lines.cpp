#include "sched/lines.h"

#include <algorithm>

namespace berth::sched {

Waiting Line::waiting(JobNumber job) const {
  const std::uint32_t span = jobs.at(job).span;
  Waiting one = kind;
  one.job = job;
  one.span = span == 0 ? std::nullopt : std::optional(Seconds(span));
  return one;
}

Lines::Key Lines::key_of(const Waiting& job) {
  return {job.user,        job.priority, job.resources, job.span.has_value(), job.is_past_gpu_limit,
          job.preemptible, job.round};
}

void Lines::unlist(const Line& line) {
  const JobNumber head = line.jobs.begin()->first;
  by_age_.erase({line.moved, head});
  heads_[line.kind.user].erase({-std::int64_t{line.kind.priority}, head});
  if (heads_[line.kind.user].empty()) heads_.erase(line.kind.user);
}

void Lines::list(const Line& line) {
  const JobNumber head = line.jobs.begin()->first;
  by_age_[{line.moved, head}] = &line;
  heads_[line.kind.user][{-std::int64_t{line.kind.priority}, head}] = &line;
}

void Lines::set(const Waiting& job, std::uint32_t tasks, Time now) {
  const Key key = key_of(job);
  if (tasks == 0 && line_of(job) == nullptr) return;
  Line& line = lines_[key];
  const auto known = line.jobs.find(job.job);
  const std::uint32_t before = known == line.jobs.end() ? 0 : known->second.tasks;
  const bool moves_head = line.jobs.empty() || (job.job <= line.jobs.begin()->first && (tasks < before || before == 0));
  if (moves_head && !line.jobs.empty()) unlist(line);
  if (line.jobs.empty()) line.kind = job;

  const auto span = static_cast<std::uint32_t>(std::min(job.span.value_or(Seconds()), Seconds(UINT32_MAX)).count());
  if (tasks == 0) {
    line.by_span.erase({known->second.span, job.job});
    line.jobs.erase(known);
    --job_count_;
  } else {
    line.jobs[job.job] = {.tasks = tasks, .span = span};
    if (span > 0) line.by_span.emplace(span, job.job);
    if (before == 0) ++job_count_;
  }
  if (line.jobs.empty()) {
    lines_.erase(key);
  } else if (moves_head) {
    line.moved = now;
    list(line);
  }
}

std::uint32_t Lines::tasks_of(const Waiting& job) const {
  const Line* const line = line_of(job);
  return line == nullptr ? 0 : line->jobs.at(job.job).tasks;
}

const Line* Lines::line_of(const Waiting& job) const {
  const auto found = lines_.find(key_of(job));
  return found == lines_.end() || !found->second.jobs.contains(job.job) ? nullptr : &found->second;
}

}  // namespace berth::sched
