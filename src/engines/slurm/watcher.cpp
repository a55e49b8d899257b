#include "engines/slurm/watcher.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <utility>

#include "engines/slurm/allocation.h"
#include "engines/slurm/job_cgroup.h"
#include "node/hook_log.h"
#include "sys/descriptors.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/sockets.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::engines::slurm {
namespace {

// Only root can write here, so nobody can take a watcher's place. The spool may be on a network file system.
constexpr std::string_view kWatcherFolder = "/run/berth-watch";
constexpr Millis kFirstPoll{100};
constexpr Millis kLongestPoll{10'000};
// No step waits for the spool, and steps that start together cost one write.
constexpr Millis kWriteStepsAfter{200};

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

class Watcher {
 public:
  Watcher(const history::Spool& spool, Record record, const NodeFacts& facts)
      : spool_(spool), record_(std::move(record)), facts_(facts) {}

  Result<> run(const sys::Fd& listener) {
    for (Millis delay = kFirstPoll;; delay = std::min(2 * delay, kLongestPoll)) {
      sys::wait_readable(listener.get(), write_at_.value_or(sys::deadline_in(delay)));
      // The caller waits until this is closed, at the end of the turn.
      const Result<sys::Fd> caller = sys::accept_from(listener);
      const bool has_just_checked = record_.is_unchecked() && check_job();
      const bool is_step = caller && look_at_step(*caller);
      if (is_step && !has_just_checked && (!write_at_ || sys::steady_now() < *write_at_)) continue;
      if (!is_current_attempt(spool_, record_)) return {};
      if (has_just_checked || write_at_) TRY(write());
    }
  }

 private:
  bool check_job() {
    const std::optional<CardAccess> access = access_of_job(record_.job, record_.host, facts_);
    if (access) take_card_access(record_, *access, facts_);
    is_filtered_ = access && access->is_filtered;
    return access.has_value();
  }

  // Returns whether the caller is in a numbered step.
  bool look_at_step(const sys::Fd& caller) {
    const Result<sys::Peer> peer = sys::peer_of(caller);
    const std::optional<StepPlace> place = peer ? step_of_process(peer->pid, record_.job) : std::nullopt;
    if (!place) return false;
    if (place->number >= kMostSteps || !is_filtered_) return true;
    if (!steps_.contains(place->cgroup)) {
      const Result<CardAccess> access = try_cards_from(place->cgroup, facts_);
      if (!access) return true;
      steps_[place->cgroup] = {
          .number = place->number, .started = sys::now(), .cards = cards_of_step(record_, *access)};
      if (!write_at_) write_at_ = sys::deadline_in(kWriteStepsAfter);
    }
    std::string answer;
    for (const std::string& uuid : steps_.at(place->cgroup).cards.value_or(Strings())) answer += uuid + '\n';
    static_cast<void>(sys::send_some(caller, answer, {}));
    return true;
  }

  Result<> write() {
    std::vector<JobStep> steps;
    steps.reserve(steps_.size());
    for (const auto& [cgroup, step] : steps_) steps.push_back(step);
    record_.steps = StepList(steps);
    write_at_.reset();
    return spool_.put(record_);
  }

  const history::Spool& spool_;
  Record record_;
  const NodeFacts& facts_;
  bool is_filtered_ = false;
  std::map<std::string, JobStep> steps_;  // By the cgroup that was tried.
  std::optional<sys::Instant> write_at_;  // It is set while some of them are not in the spool.
};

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
  const Result<> watched = Watcher(spool, record, facts).run(sys::Fd(sys::kLinkFd));
  ::unlink(path.c_str());
  if (!watched) node::log_hook_failure(fmt::format("the watcher of job {}: {}", record.job, watched.error().message));
  ::_exit(0);
}

std::string wait_for_watcher(const Record& record) {
  const Result<sys::Fd> line = sys::connect_to(socket_of(record));
  std::string answer;
  const sys::Instant deadline = sys::deadline_in(Seconds(3));
  while (line && sys::wait_readable(line->get(), deadline) && sys::read_some(line->get(), answer, "").value_or(0) > 0) {
  }
  return answer;
}

}  // namespace berth::engines::slurm
