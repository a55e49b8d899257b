// What a job's steps say of themselves, after the allocation at the start of the job's allocation file.
//
// A step appends a mark, and the number of marks before its own is the step's number. It then appends a line as it
// starts and another as it ends, in the form of model/step.h. When the job is over, its supervisor keeps the file under
// another name until the daemon has stored the steps. The job's owner can write anything there.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/step.h"
#include "queue/allocation.h"
#include "queue/home.h"
#include "sys/fd.h"

namespace berth::queue {

class StepLog {
 public:
  static Result<StepLog> begin(const std::string& allocation_file, const std::string& name,
                               const std::vector<VisibleCard>& cards);

  // `stopped_as` is the state of a step that somebody has told to stop, and otherwise kUnknown.
  void end(int wait_status, JobState stopped_as);

  [[nodiscard]] std::uint32_t number() const { return step_.number; }
  // Closing any other descriptor of the file would drop this process's locks on it.
  [[nodiscard]] const sys::Fd& file() const { return file_; }

 private:
  void write() const;

  sys::Fd file_;
  JobStep step_;
};

// A step's cards count only if they are among the job's own.
StepList read_steps(const Home& home, const JobId& job, const std::vector<Gpu>& cards);

}  // namespace berth::queue
