// The commands (`berth run`, `berth shell`) that wait for their jobs to start. Such a job lives only as long as its
// command: it is cancelled when the connection closes or, if that was lost with an earlier daemon, when the process
// ends.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/job.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"
#include "sys/event_loop.h"
#include "sys/fd.h"
#include "sys/foreign_fd.h"
#include "sys/process_handle.h"

namespace berth::queue {

class Attachments {
 public:
  Attachments(State& state, Server& server) : state_(state), server_(server) {}

  void add(JobNumber job, SessionId session, sys::ForeignSocket parked_streams);
  // A connection goes to its job's supervisor, so it can serve only one job.
  [[nodiscard]] bool has_job(SessionId session) const { return jobs_.contains(session); }
  void hung_up(SessionId session);
  // Cancels the jobs whose commands have gone. It is repeated until a commit has made it last.
  void cancel_abandoned();
  // For the supervisor: the connection, then the parked streams.
  std::vector<sys::ForeignSocket> hand_over(JobNumber job);
  // After a commit that changed the job.
  void review(JobNumber job);

 private:
  struct Connected {
    SessionId session = 0;
    sys::ForeignSocket parked_streams;
  };
  struct Expected {
    std::optional<sys::ProcessHandle> process;
    sys::EventLoop::Watch watch;
  };

  void disconnect(JobNumber job);

  State& state_;
  Server& server_;
  std::map<JobNumber, Connected> connected_;
  std::map<SessionId, JobNumber> jobs_;
  std::map<JobNumber, Expected> expected_;
  std::set<JobNumber> abandoned_;
};

}  // namespace berth::queue
