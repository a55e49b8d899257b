#include "sys/event_loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.h"
#include "sys/waiting.h"

namespace berth::sys {
namespace {

constexpr Millis kPollRefusedEvery{20};

}  // namespace

EventLoop::Watch& EventLoop::Watch::operator=(Watch&& other) noexcept {
  if (this != &other) {
    cancel();
    loop_ = std::exchange(other.loop_, nullptr);
    id_ = other.id_;
  }
  return *this;
}

void EventLoop::Watch::cancel() {
  if (loop_ != nullptr) std::exchange(loop_, nullptr)->remove(id_);
}

Result<std::unique_ptr<EventLoop>> EventLoop::create() {
  Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return os_error(errno, "create", "an event loop");
  return std::make_unique<EventLoop>(std::move(epoll));
}

EventLoop::Watch EventLoop::when_readable(int fd, Callback callback) { return watch(fd, EPOLLIN, std::move(callback)); }

EventLoop::Watch EventLoop::when_writable(int fd, Callback callback) {
  return watch(fd, EPOLLOUT, std::move(callback));
}

EventLoop::Watch EventLoop::watch(int fd, std::uint32_t events, Callback callback) {
  if (fd < 0) return {};
  epoll_event event{.events = events, .data = {.u64 = ++last_id_}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    refusal_ = errno;
    refused_[last_id_] = {.fd = fd, .events = static_cast<short>(events == EPOLLIN ? POLLIN : POLLOUT)};
  }
  entries_.emplace(last_id_, Entry{.fd = fd, .callback = std::move(callback)});
  return {this, last_id_};
}

EventLoop::Watch EventLoop::after(Millis delay, Callback callback) {
  const Instant due = deadline_in(delay);
  entries_.emplace(++last_id_, Entry{.due = due, .callback = std::move(callback)});
  timers_.emplace(due, last_id_);
  return {this, last_id_};
}

EventLoop::Watch EventLoop::when_ended(const ProcessHandle& process, Callback callback) {
  if (process.fd() >= 0) return when_readable(process.fd(), std::move(callback));
  Watch timer = after(ProcessHandle::kPollInterval, std::move(callback));
  entries_.at(last_id_).polled = &process;
  return timer;
}

void EventLoop::remove(std::uint64_t id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  if (found->second.fd >= 0) {
    if (refused_.erase(id) == 0) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, found->second.fd, nullptr);
  } else {
    timers_.erase({found->second.due, id});
  }
  entries_.erase(found);
}

std::string EventLoop::trouble() const {
  if (refused_.empty()) return "";
  return os_error(refusal_, "have epoll watch", count_of(refused_.size(), "descriptor")).error().message +
         "; they are polled instead, which is slower";
}

void EventLoop::call(std::uint64_t id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  const Callback callback = found->second.callback;  // A copy, since it may cancel its own watch.
  callback();
}

void EventLoop::poll_refused() {
  for (auto [id, descriptor] : std::map(refused_)) {
    if (::poll(&descriptor, 1, 0) > 0) call(id);
  }
}

void EventLoop::run_once(std::optional<Instant> deadline) {
  std::array<epoll_event, 256> events{};
  if (!timers_.empty()) deadline = std::min(timers_.begin()->first, deadline.value_or(Instant::max()));
  if (!refused_.empty()) deadline = std::min(deadline_in(kPollRefusedEvery), deadline.value_or(Instant::max()));
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout_until(deadline));
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    call(event.data.u64);
  }
  poll_refused();
  for (const Instant now = steady_now(); !timers_.empty() && timers_.begin()->first <= now;) {
    const std::uint64_t id = timers_.begin()->second;
    Entry& timer = entries_.at(id);
    if (timer.polled != nullptr && !timer.polled->has_ended()) {
      timers_.erase(timers_.begin());
      timer.due = deadline_in(ProcessHandle::kPollInterval);
      timers_.emplace(timer.due, id);
      continue;
    }
    const Callback callback = std::move(timer.callback);
    remove(id);
    callback();
  }
}

}  // namespace berth::sys
