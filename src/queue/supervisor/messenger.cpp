#include "queue/supervisor/messenger.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "isolate/user_manager.h"
#include "queue/channel.h"
#include "queue/notice_delivery.h"
#include "queue/order.h"
#include "queue/supervisor/stragglers.h"
#include "sys/descriptors.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/terminal.h"
#include "sys/users.h"
#include "sys/waiting.h"

namespace berth::queue {
namespace {

// If there is no room for the log, the notice is given all the same.
void tell_into_log(const Home& home, const Errand& errand) {
  const std::string path = home.notice_log(errand.notice.job.number);
  Result<sys::Fd> log = sys::open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW);
  const sys::Credentials& owner = errand.payload.owner;
  if (log && (owner.uid == ::geteuid() || ::fchown(log->get(), owner.uid, owner.gid) == 0))
    ::dup2(log->get(), STDERR_FILENO);
}

Result<> deliver_as_owner(const Errand& errand, bool is_in_cgroup) {
  const Payload& payload = errand.payload;
  sys::close_descriptors_from(STDERR_FILENO + 1);
  ::setsid();
  if (!is_in_cgroup) TRY(errand.cgroup.enter());
  Strings environment = payload.work.environment;
  if (errand.hides_user_manager) {
    TRY(isolate::hide_user_manager(payload.owner.uid));
    sys::set_variable(environment, isolate::kSessionBusVariable, isolate::kNoSessionBus);
  }
  TRY(sys::become(payload.owner));
  sys::unblock_signals();
  ::umask(payload.work.umask);
  deliver_notice(errand.notice, payload.notices, std::move(environment), payload.folder);
  return {};
}

// What the notice leaves in the background is waited for too, since that is how sendmail delivers.
bool ends_in_time(const Home& home, const sys::Fd& signals) {
  const sys::Instant deadline = sys::deadline_in(kLongestNotice);
  for (;; sys::drain(signals)) {
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    if (ended < 0 || descendants(home).empty()) return true;
    if (!sys::wait_readable(signals.get(), deadline) || sys::steady_now() > deadline) return false;
  }
}

Result<> deliver_confined(const Home& home, const Errand& errand) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const sys::Fd signals = TRY(sys::catch_signals({SIGCHLD}));
  TRY(errand.cgroup.create(errand.limits));
  bool is_in_cgroup = false;
  if (TRY(errand.cgroup.fork(is_in_cgroup)) == 0) {
    if (const Result<> delivered = deliver_as_owner(errand, is_in_cgroup); !delivered) sys::tell(delivered.error());
    ::_exit(0);
  }
  if (ends_in_time(home, signals)) return {};
  errand.cgroup.kill();
  for (const pid_t pid : descendants(home)) ::kill(pid, SIGKILL);
  return fail("it had not ended after {}, and was killed", format_roughly(kLongestNotice));
}

}  // namespace

Result<> run_errand(const Home& home) {
  sys::begin_as_helper("berth-notice");
  ::fcntl(sys::kLinkFd, F_SETFD, FD_CLOEXEC);
  Channel daemon{sys::Fd(sys::kLinkFd)};
  const Errand errand = TRY(daemon.receive<Errand>());
  const std::vector<sys::Fd> lease = daemon.take_descriptors();
  tell_into_log(home, errand);
  const Result<> delivered = deliver_confined(home, errand);
  errand.cgroup.remove_patiently();
  return in_context(fmt::format("the notice for `{}` failed", to_string(errand.notice.event)), delivered);
}

}  // namespace berth::queue
