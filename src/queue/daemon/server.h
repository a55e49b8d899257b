// The daemon's connections. No client can make it wait, and no user can take more than a share of its descriptors, its
// memory or its time.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/size.h"
#include "queue/channel.h"
#include "queue/daemon/allowance.h"
#include "queue/protocol.h"
#include "sys/event_loop.h"
#include "sys/fd.h"
#include "sys/sockets.h"

namespace berth::queue {

using SessionId = std::uint64_t;

struct Caller {
  SessionId session = 0;
  sys::Peer peer;

  [[nodiscard]] uid_t uid() const { return peer.credentials.uid; }
};

class Server {
 public:
  struct Listener {
    std::function<void(const Caller&, Call, std::vector<sys::Fd>)> called;
    std::function<void(SessionId)> hung_up;
  };

  Server(sys::EventLoop& loop, sys::Fd socket, std::uint64_t descriptor_limit, Listener listener);

  // Does nothing if the client has gone.
  void reply(SessionId id, const Reply& reply);
  // Ends the session without a word, and gives its socket to the caller.
  sys::Fd release(SessionId id);

  Allowance& allowance() { return allowance_; }

 private:
  struct Session {
    Caller caller;
    Channel channel;
    bool owes_reply = false;
    std::string unsent;
    bool stalled = false;
    Bytes charged = 0;
    sys::EventLoop::Watch watch;
  };
  struct Use {
    std::uint64_t sessions = 0;
    Bytes bytes = 0;
  };

  void listen();
  void accept();
  Result<> admit(const sys::Peer& peer);
  void await_call(SessionId id);
  void read(SessionId id);
  void take_call(SessionId id);
  void write(SessionId id);
  // False if the session's user now holds too much.
  bool charge(Session& session);
  void hang_up(SessionId id);

  sys::EventLoop& loop_;
  sys::Fd socket_;
  std::uint64_t sessions_per_user_;
  Listener listener_;
  sys::EventLoop::Watch watch_;
  SessionId last_id_ = 0;
  std::map<SessionId, Session> sessions_;
  std::map<uid_t, Use> use_;
  Allowance allowance_;
};

}  // namespace berth::queue
