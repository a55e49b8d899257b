#include "sys/process_handle.h"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "sys/new_system_calls.h"
#include "sys/waiting.h"

namespace berth::sys {

Result<ProcessHandle> ProcessHandle::open(pid_t pid) {
  Fd pidfd(static_cast<int>(::syscall(kPidfdOpen, pid, 0)));
  if (pidfd) return ProcessHandle({.pid = pid}, std::move(pidfd));
  // Older container runtimes answer EPERM to a system call that they do not know.
  if (errno != ENOSYS && errno != EPERM) return os_error(errno, "watch", "a process");
  const std::optional<ProcessInfo> info = inspect(pid);
  if (!info) return os_error(ESRCH, "watch", "a process");
  return ProcessHandle({.pid = pid, .alive_at = info->started}, Fd());
}

Result<ProcessHandle> ProcessHandle::open(const ProcessId& id) {
  // Checking after opening shows that the handle is for the right process.
  ProcessHandle handle = TRY(open(id.pid));
  if (!is_running(id)) return os_error(ESRCH, "watch", "a process");
  return handle;
}

void ProcessHandle::send_signal(int signal) const {
  if (pidfd_) {
    ::syscall(kPidfdSendSignal, pidfd_.get(), signal, nullptr, 0);
  } else if (is_running(id_)) {
    ::kill(id_.pid, signal);
  }
}

bool ProcessHandle::has_ended() const { return pidfd_ ? is_readable(pidfd_.get()) : !is_running(id_); }

bool ProcessHandle::wait(std::optional<Instant> deadline) const {
  if (pidfd_) return wait_readable(pidfd_.get(), deadline);
  for (Millis pause{1}; is_running(id_); pause = std::min(2 * pause, kPollInterval)) {
    if (deadline && steady_now() >= *deadline) return false;
    sleep_for(pause);
  }
  return true;
}

}  // namespace berth::sys
