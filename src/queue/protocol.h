// What a command asks of the daemon, and what it is told. Each call gets one reply, and is safe to repeat: a command
// whose connection breaks simply asks again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "model/explanation.h"
#include "model/gpu.h"
#include "model/job.h"
#include "model/job_view.h"
#include "model/record.h"
#include "model/request.h"
#include "model/reservation.h"
#include "model/status.h"

namespace berth::queue {

// Each release that adds members which must not be passed over has the next number. berth 0.2 is generation 0.
constexpr std::uint32_t kGeneration = 1;

enum class Attachment : std::uint8_t {
  kNone,
  kStreams,   // The call carries the job's standard input, output and error.
  kTerminal,  // The same, and they are a pseudo-terminal that is to be the job's own.
};

// The reply is Accepted. An attached job's connection then stays open, and goes to its supervisor when it starts:
// Started and Ended follow, the command may send Forward, and closing it cancels the job.
struct Submit {
  std::uint64_t token = 0;  // Random. A repeat is known by it.
  bool repeat = false;
  JobNumber known_as = 0;  // In a repeat, the number that an earlier reply gave.
  Attachment attachment = Attachment::kNone;
  Request request;
  Work work;
  BERTH_FIELDS(token, repeat, known_as, attachment, request, work)
};
struct Change {
  JobAction action = JobAction::kCancel;
  std::vector<JobId> jobs;
  bool all_mine = false;
  int signal = 0;
  SignalScope scope = SignalScope::kSteps;
  BERTH_FIELDS(action, jobs, all_mine, signal, scope)
};
// Replies with a Tally once none of the job's tasks is waiting or, unless `only_start`, running.
struct Await {
  JobId job;
  bool only_start = false;
  BERTH_FIELDS(job, only_start)
};
// Fails if any of them does not exist.
struct CheckJobs {
  std::vector<JobId> jobs;
  BERTH_FIELDS(jobs)
};
struct Locate {
  JobId job;
  BERTH_FIELDS(job)
};
struct ListQueue {
  JobNumber after = 0;  // 0 for the first page, which also has every running task.
  std::uint32_t most = 0;
  std::string user;
  BERTH_FIELDS(after, most, user)
};
// The caller's jobs that are not over, or that failed without an Await having said so.
struct ListOutstanding {
  BERTH_FIELDS()
};
struct ListGpus {
  BERTH_FIELDS()
};
struct GetStatus {
  BERTH_FIELDS()
};
// Brings history up to date. Only the daemon's own user waits for more than a moment for the records of others.
struct Publish {
  BERTH_FIELDS()
};
// Drops the queue's own memory of jobs that had ended by then.
struct Forget {
  Time before;
  BERTH_FIELDS(before)
};
// Why a job waits or failed, or what a request would meet.
struct Explain {
  std::optional<JobId> job;
  Resources resources;
  bool exclusive = false;
  std::optional<Seconds> time_limit;
  std::optional<bool> preemptible;
  BERTH_FIELDS(job, resources, exclusive, time_limit, preemptible)
};

// The tasks that are waiting or running, or else those that have ended. The reply is a ViewPage.
struct Describe {
  std::optional<JobId> job;
  bool of_ended = false;
  Time since;  // For those that have ended.
  JobId after;
  // If any are given, other users' jobs are left out. An earlier daemon ignores this, so the caller must filter too.
  std::vector<std::uint32_t> owners;
  BERTH_FIELDS(job, of_ended, since, after, owners)
};

// Takes a card out of service or, with no reason, puts it back.
struct SetDrained {
  std::string uuid;
  std::optional<std::string> reason;
  BERTH_FIELDS(uuid, reason)
};

// A daemon passes over the members that it does not know, and would run a sweep with its placeholders in it. So a
// command that relies on newer ones asks this first, on the same connection. berth 0.2 refuses the call itself.
struct Require {
  std::uint32_t generation = 0;
  BERTH_FIELDS(generation)
};

// The caller's newest job. The reply is a JobList, which is empty if there is none.
struct FindLast {
  BERTH_FIELDS()
};

// The reply is the TaskCounts of the tasks that the id covers.
struct CountTasks {
  JobId job;
  BERTH_FIELDS(job)
};

// What was submitted, as it stands after any updates. A task that has started is given with the limit and resources
// that it really had. The reply is Recalled, and the refusal's code is ENOENT if the job is no longer kept.
struct Recall {
  JobId job;
  BERTH_FIELDS(job)
};

// Replaces the request and surroundings that Recall gave. The reply is Done, and the refusal's code is EAGAIN if
// another update has come in between.
struct Update {
  JobId job;
  std::uint64_t revision = 0;  // The one that was recalled.
  std::uint64_t token = 0;     // Random. It becomes the job's revision, by which a repeat is known.
  Request request;
  Strings environment;
  std::vector<std::uint64_t> limits;
  bool changes_time = false;          // Running tasks get the request's time limit too...
  std::optional<Seconds> added_time;  // ...or have this added to their own.
  BERTH_FIELDS(job, revision, token, request, environment, limits, changes_time, added_time)
};

// Has a running task's supervisor start a guest, which calls on the caller: see queue/visit.h. The reply is Entering.
// The request may be lost on the way, so the caller repeats it until the guest has come.
struct Enter {
  JobId task;
  std::int32_t ticket = 0;
  BERTH_FIELDS(task, ticket)
};

// The reply to each of these three is Reservations.
struct Reserve {
  std::uint64_t token = 0;  // Random. A repeat is known by it.
  ReservationRequest request;
  BERTH_FIELDS(token, request)
};
struct CancelReservation {
  std::uint32_t id = 0;
  BERTH_FIELDS(id)
};
struct ListReservations {
  BERTH_FIELDS()
};

struct Call {
  std::variant<Submit, Change, Await, CheckJobs, Locate, ListQueue, ListOutstanding, ListGpus, GetStatus, Publish,
               Forget, Explain, Describe, SetDrained, Require, FindLast, CountTasks, Recall, Update, Enter, Reserve,
               CancelReservation, ListReservations>
      body;
  std::string simulate;  // The caller's BERTH_SIMULATE.
  BERTH_FIELDS(body, simulate)
};

// To the supervisor of an attached job: send this signal to the job.
struct Forward {
  int signal = 0;
  BERTH_FIELDS(signal)
};

struct Refusal {
  Error error;  // Its code is ESRCH if there is no such job.
  BERTH_FIELDS(error.message, error.help, error.blame, error.code)
};
struct Done {
  std::string notice;  // What the user should know all the same.
  BERTH_FIELDS(notice)
};
struct Accepted {
  JobNumber number = 0;
  std::string reason;  // Why it waits. Empty if it does not.
  Strings notices;
  BERTH_FIELDS(number, reason, notices)
};
struct Started {
  std::vector<Gpu> gpus;
  BERTH_FIELDS(gpus)
};
struct Ended {
  Outcome outcome;
  BERTH_FIELDS(outcome)
};
struct Changed {
  std::uint64_t tasks = 0;
  Strings notices;
  std::vector<Refusal> refusals;
  BERTH_FIELDS(tasks, notices, refusals)
};
struct Location {
  Outcome outcome;
  bool started = false;
  std::string output;  // Empty if it went to the command that was attached.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::string errors;  // Empty if they follow the output.
  BERTH_FIELDS(outcome, started, output, uid, gid, errors)
};
struct QueuePage {
  std::vector<QueueEntry> entries;
  JobNumber next = 0;  // The `after` of the next page, or 0 on the last.
  Strings warnings;
  BERTH_FIELDS(entries, next, warnings)
};
struct JobList {
  std::vector<JobId> jobs;
  BERTH_FIELDS(jobs)
};
struct GpuList {
  std::vector<GpuStatus> gpus;
  std::string warning;
  BERTH_FIELDS(gpus, warning)
};

struct ViewPage {
  std::vector<JobView> views;
  std::optional<JobId> next;  // The `after` of the next page.
  BERTH_FIELDS(views, next)
};

struct Recalled {
  Submission submission;
  std::uint64_t revision = 0;
  BERTH_FIELDS(submission, revision)
};

struct Entering {
  JobId task;  // If the call gave a task's own number, this is its usual id.
  std::uint32_t uid = 0;
  BERTH_FIELDS(task, uid)
};

// Those that the call has made, cancelled or asked for.
struct Reservations {
  std::vector<AdvanceReservation> all;
  Strings notices;
  BERTH_FIELDS(all, notices)
};

using Reply = std::variant<Refusal, Done, Accepted, Started, Ended, Changed, Tally, Location, QueuePage, JobList,
                           GpuList, Status, Explanation, ViewPage, TaskCounts, Recalled, Entering, Reservations>;

}  // namespace berth::queue
