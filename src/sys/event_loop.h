#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/result.h"
#include "base/time.h"
#include "sys/fd.h"
#include "sys/host.h"
#include "sys/process_handle.h"

namespace berth::sys {

// Calls back when descriptors are ready and timers are due. A callback may add and drop watches, its own included.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  // Cancels on destruction. It must go before the descriptor that it watches is closed.
  class [[nodiscard]] Watch {
   public:
    Watch() = default;
    Watch(EventLoop* loop, std::uint64_t id) : loop_(loop), id_(id) {}
    Watch(Watch&& other) noexcept : loop_(std::exchange(other.loop_, nullptr)), id_(other.id_) {}
    Watch& operator=(Watch&& other) noexcept;
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { cancel(); }

    void cancel();
    // False once cancelled and, for a timer, once it has fired.
    [[nodiscard]] bool active() const { return loop_ != nullptr && loop_->entries_.contains(id_); }

   private:
    EventLoop* loop_ = nullptr;
    std::uint64_t id_ = 0;
  };

  static Result<std::unique_ptr<EventLoop>> create();
  explicit EventLoop(Fd epoll) : epoll_(std::move(epoll)) {}

  // If epoll refuses a descriptor, it is polled instead, and trouble() says so.
  Watch when_readable(int fd, Callback callback);
  Watch when_writable(int fd, Callback callback);
  Watch after(Millis delay, Callback callback);
  // The callback must cancel the watch, and the handle must stay where it is until then.
  Watch when_ended(const ProcessHandle& process, Callback callback);

  // Sleeps until something is ready or the deadline comes, and runs the callbacks of all that is ready.
  void run_once(std::optional<Instant> deadline);
  // Why some descriptors are being polled, or an empty text.
  [[nodiscard]] std::string trouble() const;

 private:
  struct Entry {
    int fd = -1;  // -1 for a timer.
    Instant due;
    Callback callback;
    const ProcessHandle* polled = nullptr;  // A timer is put off again and again until this process has ended.
  };

  Watch watch(int fd, std::uint32_t events, Callback callback);
  void remove(std::uint64_t id);
  void call(std::uint64_t id);
  void poll_refused();

  Fd epoll_;
  std::uint64_t last_id_ = 0;
  std::unordered_map<std::uint64_t, Entry> entries_;
  std::set<std::pair<Instant, std::uint64_t>> timers_;
  std::map<std::uint64_t, pollfd> refused_;  // The watches that epoll would not take.
  int refusal_ = 0;                          // The errno of the last of them.
};

}  // namespace berth::sys
