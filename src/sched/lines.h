#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "base/time.h"
#include "model/job.h"
#include "model/policy.h"
#include "model/request.h"
#include "sched/usage.h"

namespace berth::sched {

// The jobs that may start. Those of one user with one request and priority form a line, and only the head of a line
// needs to be looked at.

struct Waiting {
  JobNumber job = 0;
  UserId user = 0;
  Resources resources;
  std::optional<Seconds> span;     // The longest that it can hold them.
  std::int32_t priority = 0;       // Among its owner's jobs.
  bool is_past_gpu_limit = false;  // Root has let it run whatever its owner's max_gpus is.
  Preemptible preemptible = Preemptible::kNever;
  std::uint8_t round = 0;  // Of its next task, if that starts on lent cards. See round_after().
};

struct Line {
  struct Entry {
    std::uint32_t tasks = 0;
    std::uint32_t span = 0;  // In seconds, or 0 for no limit.
  };

  Waiting kind;  // What its jobs have in common, which is all but their numbers and the lengths of their limits.
  std::map<JobNumber, Entry> jobs;
  std::set<std::pair<std::uint32_t, JobNumber>> by_span;  // Those that have a limit.
  Time moved;                                             // When its head last started or changed.

  [[nodiscard]] Waiting waiting(JobNumber job) const;
  [[nodiscard]] Waiting head() const { return waiting(jobs.begin()->first); }
};

class Lines {
 public:
  // A higher priority first, and then the earlier job.
  using Rank = std::pair<std::int64_t, JobNumber>;
  using Heads = std::map<Rank, const Line*>;

  Lines() = default;
  ~Lines() = default;
  // They point into themselves.
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  Lines(Lines&&) = default;
  Lines& operator=(Lines&&) = default;

  // 0 takes the job out.
  void set(const Waiting& job, std::uint32_t tasks, Time now);

  [[nodiscard]] std::uint32_t tasks_of(const Waiting& job) const;
  // Null if the job is not waiting.
  [[nodiscard]] const Line* line_of(const Waiting& job) const;
  [[nodiscard]] const std::map<UserId, Heads>& heads() const { return heads_; }
  // The line that has stood still longest is first.
  [[nodiscard]] const std::map<std::pair<Time, JobNumber>, const Line*>& by_age() const { return by_age_; }
  [[nodiscard]] std::size_t job_count() const { return job_count_; }

 private:
  using Key = std::tuple<UserId, std::int32_t, Resources, bool, bool, Preemptible, std::uint8_t>;

  static Key key_of(const Waiting& job);
  void unlist(const Line& line);
  void list(const Line& line);

  std::map<Key, Line> lines_;
  std::map<UserId, Heads> heads_;
  std::map<std::pair<Time, JobNumber>, const Line*> by_age_;
  std::size_t job_count_ = 0;
};

}  // namespace berth::sched
