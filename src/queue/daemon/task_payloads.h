// Makes the payload of one task from its job's. A sweep can be many megabytes, so those that were used last are kept
// decoded.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <variant>

#include "base/result.h"
#include "model/job.h"
#include "model/sweep.h"
#include "queue/daemon/job.h"
#include "queue/daemon/store.h"
#include "queue/order.h"

namespace berth::queue {

class TaskPayloads {
 public:
  explicit TaskPayloads(Store& store) : store_(store) {}

  // It fails if the store cannot be read. An Error in its value says why the task cannot run as it is stored.
  Result<std::variant<Payload, Error>> of_task(const Job& job, std::uint32_t index);
  // Lets go of the jobs that have no task left to start.
  void keep_only(const std::function<bool(JobNumber)>& has_waiting_tasks);

 private:
  struct Decoded {
    JobNumber job = 0;
    std::uint64_t hash = 0;
    Payload payload;  // Without its sweep.
    SweepTasks tasks;
  };

  Store& store_;
  std::list<Decoded> sweeps_;  // The one that was used last is first.
};

}  // namespace berth::queue
