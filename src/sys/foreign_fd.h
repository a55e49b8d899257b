// Descriptors that another user has handed over.
//
// That user decides how long close() takes. A TCP socket can linger, a file on FUSE or NFS is flushed at every close,
// and the last close of a Unix socket also closes the descriptors that are waiting in it. So a process that serves
// others closes them only on other threads, and keeps them parked in a socket, where its children do not inherit them.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/result.h"
#include "sys/fd.h"

namespace berth::sys {

// Closes one user's descriptors without waiting. Each thread that it starts keeps it alive, so it must be shared.
class Closer : public std::enable_shared_from_this<Closer> {
 public:
  // For a Unix socket. If the closer is congested, the socket is parked for the first thread that comes free.
  void close_socket(Fd socket);
  // For descriptors of any kind, each of which takes a thread. It returns once they have left the table of descriptors.
  // That is the first thing that close() does, and it means that no child will inherit one and have to close it too.
  void close_any(std::vector<Fd> descriptors);
  // Whether so many closes have yet to return that no more descriptors should be taken from this user.
  [[nodiscard]] bool is_congested() const;

 private:
  struct Task {
    std::shared_ptr<Closer> closer;
    Fd fd;
  };

  // The mutex must be held. If no thread can be started, the descriptor is left for a later one.
  bool start_thread(Fd fd);
  static void* run_thread(void* argument);
  // Returns nothing, and counts the calling thread as ended, if no descriptor is left.
  Fd take_left_over();

  mutable std::mutex mutex_;
  std::size_t threads_ = 0;
  Fd parked_;  // A socket that holds the last one to be parked, and the socket that held those before it.
  std::vector<Fd> left_over_;
};

// Owns a Unix socket as Fd does, but has it closed by its user's Closer.
class ForeignSocket {
 public:
  ForeignSocket() = default;
  ForeignSocket(Fd socket, std::shared_ptr<Closer> closer) : socket_(std::move(socket)), closer_(std::move(closer)) {}
  ForeignSocket(ForeignSocket&& other) noexcept = default;
  ForeignSocket& operator=(ForeignSocket&& other) noexcept;
  ForeignSocket(const ForeignSocket&) = delete;
  ForeignSocket& operator=(const ForeignSocket&) = delete;
  ~ForeignSocket() { close(); }

  [[nodiscard]] int get() const { return socket_.get(); }
  explicit operator bool() const { return static_cast<bool>(socket_); }

 private:
  void close();

  Fd socket_;
  std::shared_ptr<Closer> closer_;
};

// Returns a socket in which copies of the descriptors wait.
Result<Fd> park(const std::vector<int>& descriptors);
Result<std::vector<Fd>> unpark(const Fd& parked);

// Stops a Unix socket from receiving, and returns whether nothing waits in it, so that closing it cannot block.
bool seal_and_find_empty(const Fd& socket);

}  // namespace berth::sys
