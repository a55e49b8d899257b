// Calls whose work grows with the size of a job. Each goes on in slices, one in each turn of the daemon, so that other
// users' calls are answered in between. It goes on even if its command has gone.
#pragma once

#include <sys/types.h>

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "queue/daemon/allowance.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/server.h"
#include "queue/protocol.h"

namespace berth::queue {

// Does the next slice of a call, and returns the reply if that was the last.
using SlicedCall = std::function<std::optional<Reply>()>;

class SlicedCalls {
 public:
  struct Finished {
    SessionId session = 0;
    Reply reply;
  };

  explicit SlicedCalls(Allowance& allowance) : allowance_(allowance) {}

  // Does the first slice, which for most calls is the only one. Returns the reply if it was.
  std::optional<Reply> begin(const Caller& caller, SlicedCall call);
  // Gives each user a moment for the next slices, of the oldest calls first.
  std::vector<Finished> go_on();
  // Drops every call, and returns their sessions. What the calls have done so far may not have been committed.
  std::vector<SessionId> abandon();

  [[nodiscard]] bool empty() const { return by_user_.empty(); }
  [[nodiscard]] Deadlines deadlines() const;

 private:
  struct Unfinished {
    SessionId session = 0;
    SlicedCall call;
  };

  Allowance& allowance_;
  std::map<uid_t, std::list<Unfinished>> by_user_;
};

}  // namespace berth::queue
