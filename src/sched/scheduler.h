// Which waiting jobs start, and on which cards. Values in, values out: no clock, file or process.
//
// The order is first come, first served among jobs that compete. A job that cannot start yet sets aside what it needs
// of what is free, and later jobs may use only the rest. So a wide job is never starved by narrow ones, and a job that
// needs no GPU, or another type, does not wait behind it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "model/request.h"
#include "sched/fit.h"

namespace berth::sched {

// What running jobs leave of a node.
struct Free {
  std::vector<bool> cards;  // By position in Node::cards.
  std::uint32_t cpus = 0;
  Bytes memory = 0;
};

struct Start {
  JobNumber job = 0;
  std::vector<std::size_t> cards;  // Positions in Node::cards, ascending.
};

class Scheduler {
 public:
  // Says how many tasks of the job may start now: 0 while it is held, depends on another, or is over.
  void set_ready(JobNumber job, const Resources& resources, std::uint32_t tasks);

  // Changes nothing: the caller reports what it did start through set_ready. The cost grows with the number of
  // different requests, and not with the number of jobs.
  [[nodiscard]] std::vector<Start> pass(const Node& node, Free free) const;

  // Whether no earlier job waits with the same request.
  [[nodiscard]] bool is_first_in_line(JobNumber job, const Resources& resources) const;

 private:
  using Line = std::map<JobNumber, std::uint32_t>;
  std::map<Resources, Line> lines_;
};

}  // namespace berth::sched
