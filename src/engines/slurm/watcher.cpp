#include "engines/slurm/watcher.h"

#include <unistd.h>

#include <cerrno>

#include "engines/slurm/allocation.h"
#include "engines/slurm/job_cgroup.h"
#include "node/hook_log.h"
#include "sys/descriptors.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/sockets.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::engines::slurm {
namespace {

// Only root can write here, so nobody can take a watcher's place. The spool may be on a network file system.
constexpr std::string_view kWatcherFolder = "/run/berth-watch";
constexpr Millis kFirstPoll{100};
constexpr Millis kLongestPoll{10'000};

std::string socket_of(const Record& record) {
  const std::string attempt =
      fmt::format("{} {} {}", record.host, record.attempt, record.moment().time_since_epoch().count());
  return fmt::format("{}/{}.{:016x}", kWatcherFolder, record.job, stable_hash(attempt));
}

// Only the job's owner may connect.
Result<sys::Fd> listen_for_job(const std::string& path) {
  TRY(sys::make_folders(std::string(kWatcherFolder), 0755));
  ::unlink(path.c_str());
  sys::Fd listener = TRY(sys::listen_at(path));
  const uid_t owner = to_number<uid_t>(sys::variable("SLURM_JOB_UID")).value_or(0);
  if (::chmod(path.c_str(), 0600) != 0 || ::chown(path.c_str(), owner, 0) != 0)
    return os_error(errno, "hand over", path);
  return listener;
}

// False once the Epilog has run, or the job has started again without one.
bool is_current_attempt(const history::Spool& spool, const Record& record) {
  const std::vector<history::Spooled> open = spool.open_records(record.job, record.host);
  return !open.empty() && open.back().record.key() == record.key();
}

Result<> watch_job(const history::Spool& spool, Record record, const NodeFacts& facts, const sys::Fd& listener) {
  for (Millis delay = kFirstPoll;; delay = std::min(2 * delay, kLongestPoll)) {
    sys::wait_readable(listener.get(), sys::deadline_in(delay));
    // The caller waits until this is closed, at the end of the turn.
    const Result<sys::Fd> caller = sys::accept_from(listener);
    const std::optional<CardAccess> access = access_of_job(record.job, record.host, facts.cards);
    if (!is_current_attempt(spool, record)) return {};
    if (!access) continue;
    take_card_access(record, *access, facts);
    return spool.put(record);
  }
}

}  // namespace

Result<> start_watcher(const history::Spool& spool, const Record& record, const NodeFacts& facts) {
  const std::string path = socket_of(record);
  const sys::Fd listener = TRY(listen_for_job(path));
  const pid_t watcher = ::fork();
  if (watcher < 0) return os_error(errno, "start", "the watcher of its cgroup");
  if (watcher > 0) return {};
  // slurmd kills the Prolog's process group. The hook waits for kLinkFd to close, so this has left the group by then.
  ::setsid();
  ::dup2(listener.get(), sys::kLinkFd);
  sys::close_descriptors_from(sys::kLinkFd + 1);
  sys::begin_as_helper("berth-watch");
  leave_slurmds_cgroup();
  const Result<> watched = watch_job(spool, record, facts, sys::Fd(sys::kLinkFd));
  ::unlink(path.c_str());
  if (!watched) node::log_hook_failure(fmt::format("the watcher of job {}: {}", record.job, watched.error().message));
  ::_exit(0);
}

void wait_for_watcher(const Record& record) {
  if (const Result<sys::Fd> line = sys::connect_to(socket_of(record)))
    sys::wait_readable(line->get(), sys::deadline_in(Seconds(3)));
}

}  // namespace berth::engines::slurm
