// The queue's event loop. Each turn goes:
//
//   1. hear: calls change the ledger, and supervisors report
//   2. decide: ended tasks give up their cards, and waiting ones are placed
//   3. commit: one transaction and one sync for all of it
//   4. act: replies are sent, tasks are launched, and the files of ended tasks are removed
//
// Nothing outside the daemon learns of a change before it is committed. If the commit fails, the callers are told so,
// the ledger is loaded again, and step 2 is tried again later.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "queue/daemon/attachments.h"
#include "queue/daemon/placing.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"

namespace berth::queue {

class Daemon {
 public:
  Daemon(State& state, sys::Fd listener, std::uint64_t descriptor_limit);

  // Steps 2 to 4. The last turn puts nothing off. It fails only if the store can no longer be read.
  Result<> finish_turn(bool is_last);

 private:
  struct Pending {
    SessionId session = 0;
    Reply reply;
    uid_t user = 0;   // Of a job that was accepted.
    Resources asked;  // The same.
  };
  struct Question {
    Caller caller;
    Call call;
  };

  void hear(const Caller& caller, Call call, std::vector<sys::Fd> descriptors);
  void hear_submit(const Caller& caller, Submit call, std::vector<sys::Fd> descriptors);
  void hung_up(SessionId session);
  std::vector<JobId> decide(std::vector<Placed>& placed);
  bool can_put_off_endings();
  void pause(Millis delay, const std::string& obstacle);
  void complete(Accepted& accepted, uid_t user, const Resources& asked);
  void launch(Placed placed);
  void answer(Question question);
  void answer_all();

  State& state_;
  Server server_;
  Attachments attachments_{state_, server_};
  std::vector<Pending> pending_;
  std::vector<Question> questions_;
  std::map<std::pair<JobNumber, SessionId>, Question> awaiting_;
  std::set<std::pair<uid_t, std::string>> notices_given_;
  sys::EventLoop::Watch pause_;  // While it runs, no job is placed.
  sys::EventLoop::Watch next_begin_;
  sys::EventLoop::Watch next_answer_;
  std::optional<sys::EventLoop::Watch> endings_due_;
  bool store_failing_ = false;
};

}  // namespace berth::queue
