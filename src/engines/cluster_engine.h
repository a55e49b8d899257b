#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "engines/engine.h"
#include "engines/entry.h"
#include "history/store.h"
#include "model/explanation.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/record.h"
#include "model/request.h"
#include "model/status.h"
#include "queue/client/tail.h"
#include "queue/home.h"
#include "sys/waiting.h"

namespace berth::engines {

// What Slurm and Grid Engine have in common: neither says when a job changes, so berth asks until it has.

// Each question costs the controller, so a long wait asks seldom.
class Pause {
 public:
  void take() {
    sys::sleep_for(delay_);
    delay_ = std::min<Millis>(delay_ * 5 / 4, Seconds(10));
  }

 private:
  Millis delay_{200};
};

bool is_over(const Record& task);
// Both engines would hold a running job, and let it run on.
Result<> check_holdable(std::string_view job, const std::vector<Record>& tasks);
Tally tally_of(const std::map<std::string, Record>& ended);

// Several may share a database, and have the same job ids and host names.
struct Origin {
  std::string_view engine;
  std::string cluster;  // Empty if it is not known.

  [[nodiscard]] bool could_have_made(const Record& record) const;
};
// The engine's own answer stands without them.
std::vector<Record> records_or_none(const queue::Home& home, const Origin& origin, const history::Query& query);

class ClusterEngine : public Engine {
 public:
  ClusterEngine(const EngineEntry& entry, queue::Home home) : Engine(entry), home_(std::move(home)) {}

  Result<Tally> wait(const Strings& ids) final;
  Result<> logs(const std::string& id, bool follow) final;
  Result<QueueListing> queue(const std::string& user, std::optional<std::size_t> most_waiting) final;
  Result<std::vector<GpuStatus>> gpus() final;
  Result<Status> status() final;
  Result<Explanation> explain_job(const std::string& id) final;
  // The hooks write to the spool, which `history` reads, and the engine keeps its own jobs.
  Result<> flush_history() final { return {}; }
  Result<> forget(Time /*before*/) final { return {}; }

 protected:
  [[nodiscard]] const queue::Home& home() const { return home_; }
  // The engine's own words for a refusal, with what berth can add to them.
  Failure refusal(Error said, const Request& request, const std::string& script);

  // The latest attempt of each task. Fails if the engine does not know the job. A waiting one has a reason only if it
  // is stuck until someone steps in.
  virtual Result<std::vector<Record>> tasks_of(const JobId& id) = 0;
  virtual Result<queue::Tail> output_of(const Record& task, Stream stream) = 0;
  // Running tasks first.
  virtual Result<std::vector<QueueEntry>> entries_of(const std::string& user) = 0;
  virtual Result<std::vector<GpuStatus>> cards() = 0;
  virtual Result<Tally> wait_for_all_mine() = 0;
  [[nodiscard]] virtual bool is_this_job(const JobId& id) const = 0;
  virtual void note_waited(const JobId& /*id*/) {}
  virtual std::string isolation() = 0;
  virtual Result<Explanation> explain_pending(const Record& task) = 0;
  virtual void explain_running(const Record& /*task*/, Explanation& /*answer*/) {}

  Result<Tally> wait_for(const std::vector<JobId>& jobs);

 private:
  // Once for each job.
  void tell_if_stuck(const JobId& job, const std::vector<Record>& tasks);

  queue::Home home_;
  std::set<JobId> told_stuck_;
};

}  // namespace berth::engines
