// What the daemon hands to a supervisor or a messenger. All are the same build, since the daemon starts them from its
// own program image.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

#include "base/codec.h"
#include "base/time.h"
#include "isolate/cgroup.h"
#include "model/job.h"
#include "model/notices.h"
#include "model/request.h"
#include "queue/allocation.h"
#include "queue/protocol.h"
#include "sys/users.h"

namespace berth::queue {

// The first arguments of the queue's own processes. The second is the home.
constexpr const char* kDaemonVerb = "_daemon";
constexpr const char* kSupervisorVerb = "_supervisor";
constexpr const char* kMessengerVerb = "_messenger";

// Tells a supervisor to read its attempt file again. A process that is not ready for this signal ignores it.
// If it is queued with a value, that is the ticket of a guest to start.
constexpr int kWakeSignal = SIGURG;

// The private part of a job. It is stored apart, and read only when a task starts.
struct Payload {
  sys::Credentials owner;
  Work work;
  Streams streams;
  std::string folder;
  std::uint32_t cpus_per_task = 0;
  Attachment attachment = Attachment::kNone;
  std::optional<Warning> warning;
  Notices notices;
  BERTH_FIELDS(owner, work, streams, folder, cpus_per_task, attachment, warning, notices)

  std::string task_name;  // A task of a sweep may have a name of its own. This is never stored.
};

struct Launch {
  Payload payload;  // Its file names are filled in.
  Allocation allocation;
  std::string name;
  std::uint64_t array_size = 0;
  std::optional<Seconds> time_limit;
  isolate::Limits limits;
  std::uint32_t attempt = 0;
  std::string cpus;  // Those that it is kept to, or empty.
  bool hides_user_manager = false;
  Seconds kill_wait{};
  Seconds grace_time{};
  BERTH_FIELDS(payload, allocation, name, array_size, time_limit, limits, attempt, cpus, hides_user_manager, kill_wait,
               grace_time)
};

// Its descriptors are the attempt file; for an attached job its connection, and the socket in which its three
// streams are parked; then those that the supervisor only holds for as long as the job lasts: card locks, and the lease
// on its cgroup's parent.
struct Order {
  JobId job;
  isolate::Cgroup cgroup;
  std::optional<Launch> launch;  // Nothing: the job's supervisor died, so end what is left of the job.
  BERTH_FIELDS(job, cgroup, launch)
};

// For a messenger, which gives one notice. Its descriptor is the lease on the cgroup's parent, if there is one.
struct Errand {
  Notice notice;
  Payload payload;  // Without its script and its sweep.
  isolate::Cgroup cgroup;
  isolate::Limits limits;
  bool hides_user_manager = false;
  BERTH_FIELDS(notice, payload, cgroup, limits, hides_user_manager)
};

// The supervisor is done with its order, and can take another.
struct Idle {
  std::string obstacle;     // Why it did not start the job, which may wait again.
  bool is_leaving = false;  // It takes no other order after all.
  BERTH_FIELDS(obstacle, is_leaving)
};

}  // namespace berth::queue
