// The queue's jobs and tasks, in memory and as queue.db stores them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/size.h"
#include "base/time.h"
#include "isolate/cgroup.h"
#include "lifecycle/task.h"
#include "model/array.h"
#include "model/grant.h"
#include "model/job.h"
#include "model/meter.h"
#include "model/notices.h"
#include "model/observed_use.h"
#include "model/policy.h"
#include "model/record.h"
#include "model/request.h"
#include "sys/process.h"

namespace berth::queue {

// What a job asks for, as it was admitted. Only an Update changes it. It is the part of a Request that
// scheduling needs, and stays in memory; what only a start needs is in the job's Payload, on disk.
struct JobRequest {
  std::string name;
  Resources resources;
  std::optional<Seconds> time_limit;
  std::optional<Array> array;
  std::optional<Time> begin;
  std::int32_t priority = 0;
  Requeue requeue = Requeue::kOnRequest;
  std::string labels;
  bool singleton = false;          // It waits for its owner's earlier jobs of the same name.
  NoticeEvents notice_events;      // Those that anybody is to be told of. The payload says how.
  bool is_past_gpu_limit = false;  // Root has given it more cards than its owner's max_gpus.
  std::optional<bool> preemptible;
};

// Whether the job's tasks run on lent cards. The owner's default is only for jobs that can run again.
Preemptible preemptible_of(const JobRequest& request, bool is_attached, const UserPolicy& policy);

// How many times one task of a job has been requeued.
struct Restart {
  std::uint32_t task = 0;
  std::uint32_t count = 0;
  std::uint32_t preemptions = 0;  // These are among `count`.
  Seconds has_run{};              // In those attempts together.
  BERTH_FIELDS(task, count, preemptions, has_run)
};

// A job with tasks still to run. An array is one of these however long it is; its waiting tasks are those that have
// no StoredTask yet.
struct Job {
  JobNumber number = 0;
  std::uint64_t token = 0;  // The submitter's random number, by which a repeated submission is known.
  uid_t uid = 0;
  gid_t gid = 0;
  std::string user;
  Time submitted;
  JobRequest request;
  std::optional<sys::ProcessId> client;  // The command that it is attached to.
  std::string client_boot;
  // As on Slurm, each task has a number of its own: those that follow the job's, one for each index in its span.
  bool numbers_tasks = false;
  Bytes footprint = 0;  // What it counts for against its owner's room in the queue.

  // By this the payload is known to be whole after queue.db has been written over. Earlier releases left it 0.
  std::uint64_t payload_hash = 0;

  // These change as the job goes along.
  std::vector<Dependency> after;  // The dependencies that are not yet met.
  std::vector<IndexRange> held;
  // An encoded lifecycle::effect::RecordAttempt, if all of the job's waiting tasks are to end so and some have no row
  // yet.
  std::string ending;
  std::vector<Restart> restarts;  // Only of the tasks that are not over.
  // Each of these is given once for an attempt of a plain job, and once for a whole array.
  NoticeEvents notices_given;
  std::uint64_t revision = 0;  // The token of the last Update.

  BERTH_FIELDS(number, token, uid, gid, user, request.name, request.resources, request.time_limit, request.array, after,
               held, submitted, client, client_boot, request.begin, request.priority, request.requeue, numbers_tasks,
               restarts, request.labels, footprint, request.singleton, payload_hash, ending, request.notice_events,
               request.is_past_gpu_limit, notices_given, revision, request.preemptible)

  // A plain job has the one index 0.
  [[nodiscard]] JobId task_id(std::uint32_t index) const;
  // The ledger keeps an array's ranges in the order of their first indices, which this relies on.
  [[nodiscard]] std::uint32_t lowest_index() const;
  // The number that a task has of its own, or 0 if the job's tasks have none.
  [[nodiscard]] JobNumber number_of(std::uint32_t index) const;
  // The highest number that the job or one of its tasks has.
  [[nodiscard]] JobNumber last_number() const;
  [[nodiscard]] Restart past_of(std::uint32_t index) const;
  [[nodiscard]] std::uint32_t restarts_of(std::uint32_t index) const { return past_of(index).count; }
  // The result points into the job.
  [[nodiscard]] lifecycle::TaskTraits traits(std::uint32_t index = 0) const;
};

// Where on the machine a task runs and writes.
struct Placement {
  std::string host;
  std::string boot;
  isolate::Cgroup cgroup;
  std::string cpu_list;  // The CPUs that it is kept to, such as "0-7", or empty.
  std::string output;
  std::string errors;            // Empty if they follow the output.
  std::uint32_t generation = 0;  // Of its supervisor, which an upgrade does not replace. See kGeneration.
};

// A task that holds a grant.
struct RunningTask {
  JobId id;
  lifecycle::TaskState state;
  Time started;
  Grant grant;
  Placement placement;
  ObservedUse observed;
  // These were its job's when it started, and either may have been updated since.
  std::string name;
  Resources resources;
  std::optional<Seconds> time_limit;
  std::optional<Time> stopping_since;  // When this daemon first knew that it is on its way out.
};

// A row of queue.db, for a task that is running or over. It outlasts its job, so it repeats part of the request.
struct StoredTask {
  JobId id;
  std::uint64_t token = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  Record record;
  JobNumber own_number = 0;
  Resources resources;
  std::optional<Seconds> time_limit;
  std::string labels;
  Placement placement;  // Its host is stored in the record.
  Meter meter;
  bool is_lent = false;
  BERTH_FIELDS(id, token, uid, gid, record, placement.output, placement.boot, placement.cgroup, own_number, resources,
               time_limit, labels, placement.cpu_list, meter, placement.errors, placement.generation, is_lent)
};

}  // namespace berth::queue
