// What the dispatcher needs of whoever runs tasks. The daemon passes a ProcessRunner, and tests pass a fake.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/interface.h"
#include "base/result.h"
#include "lifecycle/events.h"
#include "model/grant.h"
#include "model/job.h"
#include "model/step.h"
#include "queue/daemon/job.h"
#include "queue/order.h"

namespace berth::queue {

class Runner : public Interface {
 public:
  // Does all of a start that can fail for want of space or processes. It comes before the commit, so that a task whose
  // attempt file is missing can never be taken for one that did not start.
  virtual Result<Placement> prepare(const Job& job, const JobId& id, Payload payload, const Grant& grant) = 0;
  // Hands a prepared task to a supervisor, after the commit.
  virtual void launch(const JobId& id) = 0;
  // Undoes prepare(), after a commit that failed.
  virtual void abandon(const JobId& id) = 0;

  // Takes up a task that queue.db says is running, and returns what its attempt file says was asked of it. If the task
  // has ended meanwhile, that is reported again, even if it was reported before.
  virtual lifecycle::StopRequests adopt(const RunningTask& task) = 0;
  virtual Result<> ask_to_stop(const JobId& id, lifecycle::StopKind kind, const std::string& words) = 0;
  // Kills what a dead supervisor left of the task.
  virtual void sweep(const RunningTask& task) = 0;
  [[nodiscard]] virtual StepList steps_of(const RunningTask& task) const = 0;

  // A report is the event Ended, SupervisorLost or Vanished.
  [[nodiscard]] virtual bool has_reports() const = 0;
  virtual std::map<JobId, lifecycle::Event> take_reports() = 0;
  // The store now has what became of the attempt, so its files can go. The task must not have been prepared again yet.
  virtual void remove_files(const JobId& id, bool runs_again) = 0;
};

}  // namespace berth::queue
