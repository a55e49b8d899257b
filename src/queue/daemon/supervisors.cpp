#include "queue/daemon/supervisors.h"

#include <cerrno>
#include <csignal>

#include "queue/daemon/attempt_report.h"
#include "queue/job_signals.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/sockets.h"
#include "sys/spawn.h"

namespace berth::queue {
namespace {

// An idle queue has no process but its daemon.
constexpr Millis kIdleSupervisorsStay{2000};
constexpr Millis kHandOverWithin{5000};
constexpr Millis kExamineAgainAfter{20};

void wake_supervisor(const Attempt& attempt) {
  if (!attempt.supervisor) return;
  if (const Result<sys::ProcessHandle> supervisor = sys::ProcessHandle::open(*attempt.supervisor))
    supervisor->send_signal(kWakeSignal);
}

}  // namespace

Result<std::uint64_t> Supervisors::reserve_supervisor() {
  for (auto& [key, supervisor] : supervisors_) {
    if (!std::exchange(supervisor.reserved, true)) return key;
  }
  auto [ours, theirs] = TRY(sys::socket_pair());
  const Strings argv{"berth", kSupervisorVerb, home_.folder()};
  const pid_t pid = TRY(sys::spawn_helper(sys::kOwnProgram, argv, sys::current_environment(), theirs.get()));
  const std::uint64_t key = ++last_key_;
  Supervisor& supervisor = supervisors_[key];
  supervisor.channel = Channel(std::move(ours));
  supervisor.process = sys::identify(pid);
  supervisor.reserved = true;
  supervisor.watch = loop_.when_readable(supervisor.channel.fd(), [this, key] { handle_message(key); });
  return key;
}

void Supervisors::make_idle(Supervisor& supervisor) {
  supervisor.job.reset();
  supervisor.reserved = false;
  dismissal_ = loop_.after(kIdleSupervisorsStay, [this] {
    std::erase_if(supervisors_, [](const auto& entry) { return !entry.second.reserved; });
    drop_spare_files();
  });
}

Result<AttemptFile> Supervisors::make_attempt_file(const JobId& id) {
  const std::string path = home_.attempt_file(id);
  if (!spare_files_.empty()) {
    if (Result<AttemptFile> reused = AttemptFile::reuse(spare_files_.back(), path, id)) {
      spare_files_.pop_back();
      return reused;
    }
    drop_spare_files();
  }
  return AttemptFile::create(path, id);
}

Result<Supervisors::Slot> Supervisors::prepare(const JobId& id) {
  AttemptFile attempt = TRY(make_attempt_file(id));
  const std::uint64_t supervisor = TRY(reserve_supervisor());
  return Slot{.attempt = std::move(attempt), .supervisor = supervisor};
}

void Supervisors::abandon(Slot slot, const JobId& id) {
  make_idle(supervisors_.at(slot.supervisor));
  ::unlink(home_.attempt_file(id).c_str());
}

void Supervisors::launch(Slot slot, const Order& order, const std::vector<int>& descriptors) {
  Supervisor& supervisor = supervisors_.at(slot.supervisor);
  WatchedTask& task = watched_[order.job];
  task.cgroup = order.cgroup;
  std::vector<int> all{slot.attempt.fd()};
  all.insert(all.end(), descriptors.begin(), descriptors.end());
  const Result<> marked = slot.attempt.mark_supervisor(supervisor.process);
  if (Result<KeptAttempt> kept = KeptAttempt::open(home_.attempt_file(order.job), order.job))
    task.attempt = *std::move(kept);
  if (marked && supervisor.channel.send(order, all, sys::deadline_in(kHandOverWithin))) {
    supervisor.job = order.job;
    return;
  }
  // A supervisor that got part of an order sees the connection close, and does nothing.
  supervisors_.erase(slot.supervisor);
  examine_later(order.job);
}

void Supervisors::handle_message(std::uint64_t key) {
  Supervisor& supervisor = supervisors_.at(key);
  const Result<std::optional<Idle>> message = supervisor.channel.poll<Idle>();
  const std::optional<Idle> idle = message.value_or(std::nullopt);
  const bool is_incomplete = message && !idle;
  if (is_incomplete) return;
  const std::optional<JobId> job = supervisor.job;
  if (idle && !idle->is_leaving) {
    make_idle(supervisor);
  } else {
    supervisors_.erase(key);
  }
  if (job) examine(*job, idle.value_or(Idle()).obstacle);
}

lifecycle::StopRequests Supervisors::adopt(const RunningTask& task) {
  // After a commit that failed, this daemon may be following the task already.
  if (!watched_.contains(task.id) && !reports_.contains(task.id)) {
    watched_[task.id] = {.cgroup = task.placement.cgroup, .is_from_this_boot = task.placement.boot == sys::boot_id()};
    examine(task.id);
  }
  const Attempt attempt = attempt_of(task.id);
  // That limit was written for an update that was never committed.
  if (attempt.changed_limit && attempt.changed_limit != task.time_limit.value_or(Seconds(0)) && !attempt.ending)
    static_cast<void>(change_limit(task.id, task.time_limit));
  // The last daemon may have died between writing a request and waking the supervisor.
  if (attempt.requests.any() && !attempt.ending && task.placement.boot == sys::boot_id()) wake_supervisor(attempt);
  return stop_requests_in(task.id, attempt);
}

void Supervisors::check_adopted() {
  std::vector<JobId> adopted;
  for (const auto& [id, task] : watched_) {
    if (task.adopted) adopted.push_back(id);
  }
  for (const JobId& id : adopted) examine(id);
}

void Supervisors::examine_later(const JobId& id) {
  watched_.at(id).watch = loop_.after(kExamineAgainAfter, [this, id] { examine(id); });
}

void Supervisors::examine_when_ended(const JobId& id, const std::optional<sys::ProcessId>& supervisor) {
  // While there is no supervisor to watch, a process that was only just forked has the lock.
  if (!supervisor) return examine_later(id);
  Result<sys::ProcessHandle> handle = sys::ProcessHandle::open(*supervisor);
  if (!handle) return examine_later(id);
  WatchedTask& task = watched_.at(id);
  task.watch = loop_.when_ended(task.adopted.emplace(*std::move(handle)), [this, id] { examine(id); });
}

void Supervisors::examine(const JobId& id, const std::string& obstacle) {
  WatchedTask& task = watched_.at(id);
  task.watch.cancel();
  task.adopted.reset();
  if (!task.attempt) {
    Result<KeptAttempt> kept = KeptAttempt::open(home_.attempt_file(id), id);
    if (!kept && kept.error().code != ENOENT) return examine_later(id);
    if (kept) task.attempt = *std::move(kept);
  }
  AttemptEvidence evidence = task.attempt ? task.attempt->examine() : AttemptEvidence();
  evidence.is_from_this_boot = task.is_from_this_boot;
  std::optional<lifecycle::Event> report = report_from(id, evidence);
  if (!report) return examine_when_ended(id, evidence.attempt.value_or(Attempt()).supervisor);
  // Until the report has been committed, the file is all that a later daemon would know of it. A sweep needs it too.
  if (task.attempt) {
    const Result<bool> restored = task.attempt->restore();
    if (restored.value_or(false)) ++files_restored_;
    if (!restored && std::holds_alternative<lifecycle::event::SupervisorLost>(*report)) return examine_later(id);
  }
  if (auto* const lost = std::get_if<lifecycle::event::SupervisorLost>(&*report);
      lost != nullptr && !lost->had_started) {
    lost->obstacle = obstacle;
    task.cgroup.remove();
  }
  if (const auto* const ended = std::get_if<lifecycle::event::Ended>(&*report);
      ended != nullptr && ended->ending.outcome.exit_code)
    cleared_by_supervisor_.insert(id);
  reports_.insert_or_assign(id, *std::move(report));
  watched_.erase(id);
}

void Supervisors::sweep(const RunningTask& task) {
  watched_[task.id].cgroup = task.placement.cgroup;
  // If any of this fails, the task is reported as lost again, and the sweep is asked for again.
  Result<AttemptFile> file = AttemptFile::open(home_.attempt_file(task.id));
  if (!file || !file->try_lock()) return examine_later(task.id);
  const Result<std::uint64_t> sweeper = reserve_supervisor();
  if (!sweeper) return examine_later(task.id);
  launch({.attempt = *std::move(file), .supervisor = *sweeper}, {.job = task.id, .cgroup = task.placement.cgroup}, {});
}

Result<> Supervisors::ask_to_stop(const JobId& id, lifecycle::StopKind kind, const std::string& words) {
  return tell_supervisor(id, [&](KeptAttempt& attempt) { return attempt.request_stop(kind, words); });
}

Result<> Supervisors::change_limit(const JobId& id, std::optional<Seconds> limit) {
  return tell_supervisor(id, [&](KeptAttempt& attempt) { return attempt.change_limit(limit.value_or(Seconds(0))); });
}

void Supervisors::send_guest(const JobId& id, std::int32_t ticket) const {
  const Attempt attempt = attempt_of(id);
  if (attempt.process && attempt.supervisor && sys::is_running(*attempt.supervisor))
    ::sigqueue(attempt.supervisor->pid, kWakeSignal, {.sival_int = ticket});
}

Result<> Supervisors::tell_supervisor(const JobId& id, const std::function<Result<>(KeptAttempt&)>& write) {
  const auto ask = [&](KeptAttempt& attempt) -> Result<> {
    TRY(write(attempt));
    wake_supervisor(attempt.read());
    return {};
  };
  if (const auto found = watched_.find(id); found != watched_.end()) {
    if (std::optional<KeptAttempt>& kept = found->second.attempt) return ask(*kept);
  }
  // A task that has been reported on, or has yet to be launched, is not watched.
  KeptAttempt unwatched = TRY(KeptAttempt::open(home_.attempt_file(id), id));
  return ask(unwatched);
}

Result<> Supervisors::signal(const JobId& id, int signal, SignalScope scope) {
  const Attempt attempt = attempt_of(id);
  if (!attempt.supervisor || !sys::is_running(*attempt.supervisor)) return {};
  const bool has_leader = attempt.process && sys::is_running(*attempt.process);
  signal_job(home_.allocation_file(id), attempt.supervisor->pid, has_leader ? attempt.process->pid : 0, signal, scope);
  return {};
}

Attempt Supervisors::attempt_of(const JobId& id) const {
  if (const auto found = watched_.find(id); found != watched_.end()) {
    if (std::optional<KeptAttempt>& kept = found->second.attempt) return kept->read();
  }
  const Result<AttemptFile> file = AttemptFile::open(home_.attempt_file(id));
  return file ? file->read() : Attempt();
}

std::size_t Supervisors::restore_attempt_files() {
  for (auto& [id, task] : watched_) {
    if (task.attempt && task.attempt->restore().value_or(false)) ++files_restored_;
  }
  return std::exchange(files_restored_, 0);
}

std::map<pid_t, JobId> Supervisors::tasks_by_pid() const {
  std::map<pid_t, JobId> jobs;
  for (const auto& [id, task] : watched_) {
    if (const auto supervisor = attempt_of(id).supervisor) jobs[supervisor->pid] = id;
  }
  return jobs;
}

void Supervisors::drop_spare_files() {
  for (const std::string& path : std::exchange(spare_files_, {})) ::unlink(path.c_str());
}

void Supervisors::tidy() {
  drop_spare_files();
  // A supervisor would remove its own only after the daemon has gone, and a killed one never.
  for (const std::string& name : sys::list_folder(home_.run_folder())) {
    if (name.ends_with(kSpareSuffix)) ::unlink(sys::resolve_path(home_.run_folder(), name).c_str());
  }
}

void Supervisors::remove_files(const JobId& id, bool runs_again) {
  spare_files_.push_back(home_.attempt_file(id));
  if (runs_again || !dismissal_.active()) drop_spare_files();
  ::unlink(home_.steps_file(id).c_str());
  if (cleared_by_supervisor_.erase(id) > 0) return;
  ::unlink(home_.allocation_file(id).c_str());
  ::unlink(home_.script_file(id).c_str());
}

}  // namespace berth::queue
