// Notices when a file or folder of the home is deleted, emptied or replaced under the daemon, and puts it right. While
// it cannot, the daemon takes no new work.
//
// Somebody may be removing the whole home, which ends the daemon and must not be hindered. So unless a call is waiting,
// nothing is put right until the home has been still for a moment.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/server.h"
#include "queue/daemon/state.h"
#include "queue/home.h"
#include "sys/event_loop.h"
#include "sys/fd.h"
#include "sys/file_identity.h"
#include "sys/host.h"

namespace berth::queue {

// Fails with EALREADY if another daemon has it.
Result<sys::Fd> take_daemon_lock(const Home& home);
Result<sys::Fd> listen_in(const Home& home);
// Sends the daemon's standard error to the home's log.
Result<> open_daemon_log(const Home& home);

class HomeGuard {
 public:
  enum class Urgency : std::uint8_t {
    kCanWait,
    kNow,
    kEverything,  // Also looks at the files that are only polled.
  };

  HomeGuard(State& state, Server& server, sys::Fd lock);

  // It costs two stat() calls, unless something has changed.
  void check(Urgency urgency);

  // Whether the home has been removed or moved, or another daemon has taken it. This one must then just end.
  [[nodiscard]] bool has_lost_home() const { return has_lost_home_; }
  // Whether what is committed now will be found by the next daemon.
  [[nodiscard]] bool store_is_safe() const { return state_.store.changed_files().empty(); }
  // Whether files may be made in the home. If not, somebody may be in the middle of removing it.
  [[nodiscard]] bool is_at_rest() const { return store_is_safe() && !unsound_since_; }
  [[nodiscard]] Deadlines deadlines() const;

 private:
  // A path that the daemon needs, and how to make it again. That returns the words for `status`.
  struct Kept {
    std::string path;
    std::function<bool()> is_sound;
    std::function<Result<std::string>()> restore;
  };

  struct PathWatch {
    sys::Fd changes;  // It is not open if the path cannot be watched.
    sys::EventLoop::Watch reader;
  };

  void keep_same_file(const std::string& path, const std::function<Result<>()>& remake);
  void keep_folder(const std::string& path, mode_t mode);
  void keep_history();
  void keep_store();
  void keep_drains();
  void watch_socket();
  void watch_for_changes(PathWatch& watch, const std::string& path, std::uint32_t events);
  [[nodiscard]] bool is_polling() const { return unsound_since_ || has_failed_ || !state_.ledger.running().empty(); }
  [[nodiscard]] bool home_is_still();
  void restore(const Kept& kept);
  void check_running_tasks();
  void restore_all();

  State& state_;
  Server& server_;
  sys::Fd lock_;
  std::optional<sys::FileIdentity> home_identity_;
  std::vector<Kept> kept_;
  bool has_lost_home_ = false;
  bool may_have_changed_ = true;
  bool has_failed_ = false;  // Something could not be made again at the last try.
  std::vector<std::optional<sys::FileStamp>> last_stamps_;
  std::optional<sys::Instant> unsound_since_;
  sys::Instant check_again_at_;
  PathWatch home_watch_;
  PathWatch socket_watch_;
};

}  // namespace berth::queue
