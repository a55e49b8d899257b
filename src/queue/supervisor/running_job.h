#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "isolate/cgroup.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/attempt_file.h"
#include "queue/channel.h"
#include "queue/home.h"
#include "queue/order.h"
#include "queue/supervisor/first_process.h"
#include "queue/supervisor/own_attempt.h"
#include "queue/supervisor/owned_files.h"
#include "sys/fd.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::queue {

// One job, from its first process to its last.
class RunningJob {
 public:
  // `client` is the attached command, or has no socket.
  RunningJob(const Home& home, const isolate::Cgroup& cgroup, const Launch& launch, const OwnAttempt& attempt,
             Channel& client, const sys::Fd& signals)
      : home_(home), cgroup_(cgroup), launch_(launch), attempt_(attempt), client_(client), signals_(signals) {}

  // `parked_streams` holds the attached command's streams, if there is one. On failure, nothing of the user's has run.
  Result<> start(const sys::Fd& parked_streams, AllocationFile& allocation, const Attempt& asked);
  // Returns when the job's last process is gone.
  Outcome run_to_end();

 private:
  enum class Phase : std::uint8_t {
    kRunning,
    kWarned,    // It is being preempted and has had its --signal, and TERM is yet to come.
    kSettling,  // The command has ended. What it left behind, such as a `tee`, has a moment to finish.
    kTerminating,
    kKilling,
  };

  [[nodiscard]] bool is_due() const;
  // Collects the children that have ended, and returns whether any is left.
  bool reap();
  [[nodiscard]] std::vector<pid_t> members() const;
  void handle_requests();
  // Sets the deadline and the warning by the attempt's changed limit, or by the launch's if it has none.
  void follow_limit(const Attempt& attempt);
  // Returns whether the daemon has written to the attempt file.
  bool take_signals();
  void handle_client();
  void warn_if_due();
  void stop(Outcome why);
  void preempt(Outcome why);
  void send_warning(const Warning& warning);
  // Moves to the next phase, since the deadline of this one has come.
  void advance();
  [[nodiscard]] Outcome outcome() const;

  const Home& home_;
  const isolate::Cgroup& cgroup_;
  const Launch& launch_;
  const OwnAttempt& attempt_;
  Channel& client_;
  const sys::Fd& signals_;

  pid_t leader_ = 0;
  sys::Fd complaints_;  // Where the first process says why it could not run the command.
  std::optional<int> status_;
  std::optional<Outcome> stopped_;
  bool interrupted_ = false;
  bool listening_ = false;
  Phase phase_ = Phase::kRunning;
  sys::Instant started_;
  std::optional<Seconds> time_limit_;
  std::optional<sys::Instant> deadline_;
  std::optional<sys::Instant> warning_at_;
  bool has_warned_ = false;
  std::optional<sys::Instant> grace_ends_;  // When a job that is being preempted is killed.
};

}  // namespace berth::queue
