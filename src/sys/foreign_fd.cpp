#include "sys/foreign_fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <string>

#include "sys/sockets.h"

namespace berth::sys {
namespace {

constexpr std::size_t kMostThreads = 16;

}  // namespace

bool Closer::start_thread(Fd fd) {
  constexpr std::size_t kStackSize = std::size_t{256} << 10U;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackSize);
  ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  Task* const task = std::make_unique<Task>(Task{.closer = shared_from_this(), .fd = std::move(fd)}).release();
  pthread_t thread{};
  const bool has_begun = ::pthread_create(&thread, &attributes, run_thread, task) == 0;
  ::pthread_attr_destroy(&attributes);
  if (has_begun) {
    ++threads_;
  } else {
    left_over_.push_back(std::move(std::unique_ptr<Task>(task)->fd));
  }
  return has_begun;
}

void* Closer::run_thread(void* argument) {
  const std::unique_ptr<Task> task(static_cast<Task*>(argument));
  for (; task->fd; task->fd = task->closer->take_left_over()) task->fd.close();
  return nullptr;
}

Fd Closer::take_left_over() {
  const std::scoped_lock lock(mutex_);
  if (parked_) return std::move(parked_);
  if (left_over_.empty()) {
    --threads_;
    return {};
  }
  Fd next = std::move(left_over_.back());
  left_over_.pop_back();
  return next;
}

void Closer::close_socket(Fd socket) {
  if (!socket) return;
  const std::scoped_lock lock(mutex_);
  if (threads_ < kMostThreads) {
    start_thread(std::move(socket));
    return;
  }
  std::vector<int> both = {socket.get()};
  if (parked_) both.push_back(parked_.get());
  if (Result<Fd> deeper = park(both)) {
    // While the mutex is held no thread can close the parked copies, so neither of these is a last close.
    socket.close();
    parked_ = *std::move(deeper);
  } else {
    left_over_.push_back(std::move(socket));
  }
}

void Closer::close_any(std::vector<Fd> descriptors) {
  std::vector<int> closing;
  for (Fd& each : descriptors) {
    const std::scoped_lock lock(mutex_);
    if (const int number = each.get(); start_thread(std::move(each))) closing.push_back(number);
  }
  // Only this thread opens descriptors, so a number cannot be in use again yet.
  for (const int number : closing) {
    while (::fcntl(number, F_GETFD) >= 0) ::sched_yield();
  }
}

bool Closer::is_congested() const {
  const std::scoped_lock lock(mutex_);
  return threads_ >= kMostThreads;
}

ForeignSocket& ForeignSocket::operator=(ForeignSocket&& other) noexcept {
  if (this != &other) {
    close();
    socket_ = std::move(other.socket_);
    closer_ = std::move(other.closer_);
  }
  return *this;
}

void ForeignSocket::close() {
  if (socket_) closer_->close_socket(std::move(socket_));
}

Result<Fd> park(const std::vector<int>& descriptors) {
  auto [entrance, parked] = TRY(socket_pair());
  TRY(send_some(entrance, ".", descriptors));
  return std::move(parked);
}

Result<std::vector<Fd>> unpark(const Fd& parked) {
  std::string byte;
  std::vector<Fd> descriptors;
  TRY(receive_some(parked, byte, descriptors));
  return descriptors;
}

bool seal_and_find_empty(const Fd& socket) {
  int waiting = 0;
  return ::shutdown(socket.get(), SHUT_RD) == 0 && ::ioctl(socket.get(), FIONREAD, &waiting) == 0 && waiting == 0;
}

}  // namespace berth::sys
