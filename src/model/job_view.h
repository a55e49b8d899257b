#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/time.h"
#include "model/array.h"
#include "model/job.h"
#include "model/record.h"
#include "model/request.h"

namespace berth {

// All that the local queue can say of one task, or of an array's tasks that wait for the same reason.
struct JobView {
  JobId id;
  std::vector<IndexRange> tasks;
  JobNumber own_number = 0;  // Of a task that has one.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  Record record;
  Resources resources;
  std::optional<Seconds> time_limit;
  std::uint32_t throttle = 0;
  std::string reason;
  std::optional<Time> expected_start;
  std::vector<Dependency> after;
  bool may_requeue = false;
  std::string output;
  std::string labels;
  BERTH_FIELDS(id, tasks, own_number, uid, gid, record, resources, time_limit, throttle, reason, expected_start, after,
               may_requeue, output, labels)
};

}  // namespace berth
