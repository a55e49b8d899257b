#include "queue/daemon/serve.h"

#include <sys/inotify.h>
#include <sys/wait.h>

#include <cerrno>

#include "queue/daemon/daemon.h"
#include "queue/daemon/reports.h"
#include "sys/files.h"
#include "sys/limits.h"
#include "sys/locks.h"
#include "sys/process_handle.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

// A POSIX lock, because no child inherits one and the kernel says who holds it.
Result<sys::Fd> become_the_only_daemon(const Home& home) {
  sys::Fd file = TRY(sys::open_file(home.daemon_lock(), O_RDWR | O_CREAT));
  if (sys::try_lock_byte(file, 0)) return file;
  return Failure({.message = fmt::format("the queue in {} is already running (pid {})", home.folder(),
                                         sys::holder_of_byte(file, 0).value_or(0)),
                  .code = EALREADY});
}

Result<sys::Fd> listen_in(const Home& home) {
  ::unlink(home.socket().c_str());
  // Root's socket is open to everyone from its first moment. A user who found it closed would be told that the queue is
  // not shared.
  const mode_t usual_mask = ::umask(sys::is_root() ? 0111 : 0077);
  Result<sys::Fd> listener = sys::listen_at(home.socket());
  ::umask(usual_mask);
  return listener;
}

bool was_deleted(const sys::Fd& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

Result<> run_until_stopped(State& state, Daemon& daemon, const sys::Fd& signals, const sys::Fd& lock) {
  bool stopping = false;
  const sys::EventLoop::Watch on_signal = state.loop.when_readable(signals.get(), [&] {
    while (const std::optional<int> signal = sys::next_signal(signals)) stopping = stopping || signal != SIGCHLD;
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  });
  // Nobody could reach a daemon whose home has been deleted.
  const sys::Fd changes = sys::watch_path(state.home.daemon_lock(), IN_ATTRIB).value_or(sys::Fd());
  bool may_be_deleted = true;
  const sys::EventLoop::Watch on_change = state.loop.when_readable(changes.get(), [&] {
    sys::drain(changes);
    may_be_deleted = true;
  });
  for (;;) {
    TRY(daemon.finish_turn(stopping));
    if (stopping) break;
    state.loop.run_once(daemon.next_deadline());
    if (std::exchange(may_be_deleted, !changes) && was_deleted(lock)) return {};
  }
  if (const Result<> published = state.publisher.publish_all(); !published) sys::tell(published.error());
  state.supervisors.tidy();
  state.store.tidy();
  return {};
}

}  // namespace

Result<> serve(const Home& home, const std::function<void(const Status&)>& when_ready) {
  sys::Fd listener = sys::inherited_listener();
  // While the system service's socket is there, users are told that it is down instead of getting queues of their own.
  const bool socket_stays = listener || home.is_system();
  TRY(home.check_socket_length());
  TRY(home.prepare());
  ::umask(0077);
  const sys::Fd lock = TRY(become_the_only_daemon(home));
  std::vector<int> wanted = {SIGINT, SIGHUP};
  std::erase_if(wanted, sys::is_ignored);  // As under nohup.
  wanted.insert(wanted.end(), {SIGTERM, SIGCHLD});
  const sys::Fd signals = TRY(sys::catch_signals(wanted));
  sys::ignore_signal(SIGPIPE);
  sys::ignore_signal(SIGXFSZ);
  const std::uint64_t descriptor_limit = sys::lift_soft_limits();
  // Before the slow part, so that commands queue up instead of starting daemons of their own.
  if (!listener) listener = TRY(listen_in(home));

  const std::unique_ptr<sys::EventLoop> loop = TRY(sys::EventLoop::create());
  config::Settings settings = TRY(home.settings());
  Store store = TRY(Store::open(home));
  State state(*loop, home, std::move(settings), std::move(store));
  TRY(state.recover());
  Daemon daemon(state, std::move(listener), descriptor_limit);
  when_ready(TRY(report(state, {}, GetStatus())));
  Result<> result = run_until_stopped(state, daemon, signals, lock);
  if (!socket_stays && !was_deleted(lock)) ::unlink(home.socket().c_str());
  state.confiner.confinement().top.remove_if_unused();
  return result;
}

Result<> serve_in_background(const Home& home) {
  // The command that started this may run for days, and should not be left with a child.
  if (::fork() > 0) ::_exit(0);
  sys::begin_as_helper("berth-daemon");
  ::fcntl(sys::kLinkFd, F_SETFD, FD_CLOEXEC);
  Channel starter{sys::Fd(sys::kLinkFd)};
  Result<> result = serve(home, [&](const Status& /*status*/) {
    if (const Result<sys::Fd> log = sys::open_file(home.daemon_log(), O_WRONLY | O_CREAT | O_APPEND))
      ::dup2(log->get(), STDERR_FILENO);
    starter.release();
  });
  if (!result && result.error().code != EALREADY && starter.socket())
    static_cast<void>(starter.send(Refusal{result.error()}));
  return result;
}

Result<bool> stop_daemon(const Home& home) {
  const Result<sys::Fd> lock = sys::open_file(home.daemon_lock(), O_RDONLY);
  if (!lock && lock.error().code == ENOENT) return false;
  if (!lock) return fail("only the owner of the queue in {} may stop it", home.folder());
  const std::optional<pid_t> pid = sys::holder_of_byte(*lock, 0);
  if (!pid) return false;
  const Result<sys::ProcessHandle> process = sys::ProcessHandle::open(*pid);
  if (!process && process.error().code != ESRCH) return Failure(process.error());
  // If the lock has not changed hands, the handle is the daemon's.
  if (!process || sys::holder_of_byte(*lock, 0) != pid) return true;
  process->send_signal(SIGTERM);
  if (process->wait(sys::deadline_in(Seconds(60)))) return true;
  return fail("the daemon (pid {}) has not stopped after a minute", *pid).help("it is safe to kill; jobs run on");
}

}  // namespace berth::queue
