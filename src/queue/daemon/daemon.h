// The queue's event loop. Each turn goes:
//
//   1. handle: calls change the ledger, and supervisors report
//   2. decide: ended tasks give up their cards, and waiting ones are placed
//   3. commit: one transaction and one sync for all of it
//   4. act: replies are sent, tasks are launched, notices are sent, and the files of ended tasks are removed
//
// No step does an amount of work that grows with the size of a job. What is left goes on in the next turn.
//
// Nothing outside the daemon learns of a change before it is committed. If the commit fails, the callers are told so,
// the ledger is loaded again, and step 2 is tried again later.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/result.h"
#include "model/job.h"
#include "model/request.h"
#include "queue/daemon/attachments.h"
#include "queue/daemon/home_guard.h"
#include "queue/daemon/server.h"
#include "queue/daemon/sliced_calls.h"
#include "queue/daemon/state.h"
#include "queue/protocol.h"
#include "sys/fd.h"
#include "sys/foreign_fd.h"
#include "sys/host.h"

namespace berth::queue {

class Daemon {
 public:
  // `lock` is the one that take_daemon_lock() gave.
  Daemon(State& state, sys::Fd listener, sys::Fd lock, std::uint64_t descriptor_limit);

  // Does steps 2 to 4. The last turn puts nothing off. It fails only if the store can no longer be read.
  Result<> finish_turn(bool is_last);
  // When the next turn is due, even if nothing happens.
  [[nodiscard]] std::optional<sys::Instant> next_deadline() const;
  // The daemon must then end, and touch nothing more.
  [[nodiscard]] bool has_lost_home() const { return guard_.has_lost_home(); }

 private:
  // The reply to a change, which waits for the commit.
  struct PendingReply {
    SessionId session = 0;
    Reply reply;
    // For a job that was accepted, these are its owner and its request.
    Caller caller;
    Resources asked;
  };
  // A call that only asks, and is answered after the commit.
  struct Question {
    Caller caller;
    Call call;
    sys::Instant asked_at = sys::steady_now();
  };

  void handle_call(const Caller& caller, Call call, sys::ForeignSocket parked_streams);
  void handle_submit(const Caller& caller, Submit call, sys::ForeignSocket parked_streams);
  void handle_sliced(const Caller& caller, SlicedCall call);
  Result<> check_call(const Call& call);
  void handle_hang_up(SessionId session);
  bool should_decide(bool is_last);
  bool can_put_off_endings();
  void decide();
  Result<> commit();
  void log_obstacle();
  void send_pending_replies();
  void add_reason_and_notices(Accepted& accepted, const Caller& caller, const Resources& asked);
  // These return nothing if the question must be asked again in a later turn.
  std::optional<Reply> answer(const Question& question);
  std::optional<Reply> answer_publish(const Question& question);
  void answer_questions();

  State& state_;
  Server server_;
  Attachments attachments_{state_, server_};
  HomeGuard guard_;
  SlicedCalls sliced_calls_{server_.allowance()};
  std::vector<PendingReply> pending_;
  std::vector<Question> questions_;
  std::map<std::pair<JobNumber, SessionId>, Question> awaiting_;  // These are asked again when their job changes.
  std::set<std::pair<uid_t, std::string>> notices_given_;
  std::string logged_obstacle_;
  std::uint64_t polls_guarded_ = 0;
  bool store_is_failing_ = false;
  std::optional<Result<>> published_this_turn_;
  sys::Instant turn_began_;
  sys::Instant answer_again_at_;
  std::optional<sys::Instant> endings_due_at_;
};

}  // namespace berth::queue
