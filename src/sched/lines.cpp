#include "sched/lines.h"

#include <algorithm>

namespace berth::sched {

Waiting Line::waiting(JobNumber job) const {
  const std::uint32_t span = jobs.at(job).span;
  return {.job = job,
          .user = user,
          .resources = resources,
          .span = span == 0 ? std::nullopt : std::optional(Seconds(span)),
          .priority = priority,
          .is_past_gpu_limit = is_past_gpu_limit};
}

void Lines::unlist(const Line& line) {
  const JobNumber head = line.jobs.begin()->first;
  by_age_.erase({line.moved, head});
  heads_[line.user].erase({-std::int64_t{line.priority}, head});
  if (heads_[line.user].empty()) heads_.erase(line.user);
}

void Lines::list(const Line& line) {
  const JobNumber head = line.jobs.begin()->first;
  by_age_[{line.moved, head}] = &line;
  heads_[line.user][{-std::int64_t{line.priority}, head}] = &line;
}

void Lines::set(const Waiting& job, std::uint32_t tasks, Time now) {
  const Key key(job.user, job.priority, job.resources, job.is_past_gpu_limit);
  if (tasks == 0 && line_of(job) == nullptr) return;
  Line& line = lines_[key];
  const auto known = line.jobs.find(job.job);
  const std::uint32_t before = known == line.jobs.end() ? 0 : known->second.tasks;
  const bool moves_head = line.jobs.empty() || (job.job <= line.jobs.begin()->first && (tasks < before || before == 0));
  if (moves_head && !line.jobs.empty()) unlist(line);
  if (line.jobs.empty()) std::tie(line.user, line.priority, line.resources, line.is_past_gpu_limit) = key;

  const auto seconds = job.span.value_or(Seconds()).count();
  const std::uint32_t span = std::cmp_greater(seconds, UINT32_MAX) ? 0 : static_cast<std::uint32_t>(seconds);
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

const Line* Lines::line_of(const Waiting& job) const {
  const auto found = lines_.find({job.user, job.priority, job.resources, job.is_past_gpu_limit});
  return found == lines_.end() || !found->second.jobs.contains(job.job) ? nullptr : &found->second;
}

}  // namespace berth::sched
