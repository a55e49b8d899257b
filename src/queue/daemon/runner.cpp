#include "queue/daemon/runner.h"

#include <cerrno>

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

Runner::Over lost(std::string reason) {
  return {.ending = Ending{.time = sys::now(), .outcome = {.state = JobState::kLost, .reason = std::move(reason)}}};
}

// A job may ask to be requeued as it ends, in whatever way. Cancelling it has the last word.
Ending with_requeue(Ending ending, const Attempt& attempt) {
  if (!attempt.requeued_by) return ending;
  const Outcome asked = attempt.cancelled_by ? cancelled_by(*attempt.cancelled_by) : requeued_by(*attempt.requeued_by);
  std::tie(ending.outcome.state, ending.outcome.reason) = std::tie(asked.state, asked.reason);
  return ending;
}

void wake_supervisor(const Attempt& attempt) {
  if (!attempt.supervisor) return;
  if (const Result<sys::ProcessHandle> supervisor = sys::ProcessHandle::open(*attempt.supervisor))
    supervisor->send_signal(kWakeSignal);
}

}  // namespace

Result<std::uint64_t> Runner::reserve_supervisor() {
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
  supervisor.watch = loop_.when_readable(supervisor.channel.fd(), [this, key] { hear(key); });
  return key;
}

void Runner::rest(Supervisor& supervisor) {
  supervisor.job.reset();
  supervisor.reserved = false;
  dismissal_ = loop_.after(kIdleSupervisorsStay, [this] {
    std::erase_if(supervisors_, [](const auto& entry) { return !entry.second.reserved; });
    drop_spare_files();
  });
}

Result<Runner::Slot> Runner::prepare(const JobId& id) {
  const std::string path = home_.attempt_file(id);
  Result<AttemptFile> reused = spare_files_.empty() ? fail("") : AttemptFile::reuse(spare_files_.back(), path, id);
  if (!reused) drop_spare_files();
  if (reused) spare_files_.pop_back();
  AttemptFile attempt = TRY(reused ? std::move(reused) : AttemptFile::create(path, id));
  const std::uint64_t supervisor = TRY(reserve_supervisor());
  return Slot{.attempt = std::move(attempt), .supervisor = supervisor};
}

void Runner::abandon(Slot slot, const JobId& id) {
  rest(supervisors_.at(slot.supervisor));
  ::unlink(home_.attempt_file(id).c_str());
}

void Runner::launch(Slot slot, const Order& order, const std::vector<int>& descriptors) {
  Supervisor& supervisor = supervisors_.at(slot.supervisor);
  runs_[order.job].cgroup = order.cgroup;
  std::vector<int> all{slot.attempt.fd()};
  all.insert(all.end(), descriptors.begin(), descriptors.end());
  if (slot.attempt.mark_supervisor(supervisor.process) &&
      supervisor.channel.send(order, all, sys::deadline_in(kHandOverWithin))) {
    supervisor.job = order.job;
    return;
  }
  // A supervisor that got part of an order sees the connection close, and does nothing.
  supervisors_.erase(slot.supervisor);
  examine_later(order.job);
}

void Runner::hear(std::uint64_t key) {
  Supervisor& supervisor = supervisors_.at(key);
  const Result<std::optional<Idle>> message = supervisor.channel.poll<Idle>();
  const std::optional<Idle> idle = message.value_or(std::nullopt);
  if (message && !idle) return;
  const std::optional<JobId> job = supervisor.job;
  idle ? rest(supervisor) : void(supervisors_.erase(key));
  if (job) examine(*job, idle ? idle->obstacle : "");
}

void Runner::adopt(const Task& task) {
  Run& run = runs_[task.id];
  run.cgroup = task.cgroup;
  run.from_this_boot = task.boot == sys::boot_id();
  examine(task.id);
}

void Runner::check_adopted() {
  std::vector<JobId> adopted;
  for (const auto& [id, run] : runs_) {
    if (run.adopted) adopted.push_back(id);
  }
  for (const JobId& id : adopted) examine(id);
}

void Runner::examine_later(const JobId& id) {
  runs_.at(id).watch = loop_.after(Millis(20), [this, id] { examine(id); });
}

void Runner::examine(const JobId& id, const std::string& obstacle) {
  Run& run = runs_.at(id);
  run.watch.cancel();
  run.adopted.reset();
  Result<AttemptFile> file = AttemptFile::open(home_.attempt_file(id));
  if (!file && file.error().code != ENOENT) return examine_later(id);
  // The lock is tried first: once it is ours, the file cannot change.
  const bool abandoned = file && file->try_lock();
  const Attempt attempt = file ? file->read() : Attempt();
  const bool is_its_own = attempt.task.empty() || attempt.task == to_string(id);
  if (attempt.ending && is_its_own) return conclude(id, {.ending = with_requeue(*attempt.ending, attempt)});
  if (!run.from_this_boot) return conclude(id, lost("the machine restarted while it ran"));
  if (!file || (abandoned && (!attempt.recognised || !is_its_own)))
    return conclude(id, lost("its attempt file is missing or damaged"));

  if (!abandoned) {
    // While there is no supervisor to watch, a process that was only just forked has the lock.
    if (!attempt.supervisor) return examine_later(id);
    Result<sys::ProcessHandle> supervisor = sys::ProcessHandle::open(*attempt.supervisor);
    if (!supervisor) return examine_later(id);
    run.watch = loop_.when_ended(run.adopted.emplace(*std::move(supervisor)), [this, id] { examine(id); });
  } else if (attempt.started) {
    const Result<std::uint64_t> sweeper = reserve_supervisor();
    if (!sweeper) return examine_later(id);
    launch({.attempt = *std::move(file), .supervisor = *sweeper}, {.job = id, .cgroup = run.cgroup}, {});
  } else {
    run.cgroup.remove();
    Over over{.obstacle = obstacle};
    if (attempt.cancelled_by) over.ending = {.time = sys::now(), .outcome = cancelled_by(*attempt.cancelled_by)};
    conclude(id, std::move(over));
  }
}

void Runner::conclude(const JobId& id, Over over) {
  over_[id] = std::move(over);
  runs_.erase(id);
}

Result<> Runner::cancel(const JobId& id, const std::string& user) {
  if (const auto found = over_.find(id); found != over_.end()) {
    std::optional<Ending>& ending = found->second.ending;
    if (!ending || ending->outcome.state == JobState::kRequeued)
      ending = {.time = sys::now(), .outcome = cancelled_by(user)};
    return {};
  }
  const AttemptFile file = TRY(AttemptFile::open(home_.attempt_file(id)));
  const Attempt attempt = file.read();
  if (!attempt.cancelled_by) TRY(file.mark_cancel(user));
  wake_supervisor(attempt);
  return {};
}

Result<> Runner::requeue(const JobId& id, const std::string& user) {
  if (over_.contains(id)) return fail("job {} has just ended", to_string(id));
  const AttemptFile file = TRY(AttemptFile::open(home_.attempt_file(id)));
  const Attempt attempt = file.read();
  if (attempt.cancelled_by) return fail("job {} has been cancelled", to_string(id));
  if (!attempt.requeued_by) TRY(file.mark_requeue(user));
  wake_supervisor(attempt);
  return {};
}

Result<> Runner::signal(const JobId& id, int signal, SignalScope scope) {
  const Attempt attempt = TRY(AttemptFile::open(home_.attempt_file(id))).read();
  const bool has_leader = attempt.process && sys::is_running(*attempt.process);
  signal_job(home_.allocation_file(id), has_leader ? attempt.process->pid : 0, signal, scope);
  return {};
}

Attempt Runner::attempt_of(const JobId& id) const {
  const Result<AttemptFile> file = AttemptFile::open(home_.attempt_file(id));
  return file ? file->read() : Attempt();
}

std::map<pid_t, JobId> Runner::supervisors() const {
  std::map<pid_t, JobId> jobs;
  for (const auto& [id, run] : runs_) {
    if (const auto supervisor = attempt_of(id).supervisor) jobs[supervisor->pid] = id;
  }
  return jobs;
}

void Runner::drop_spare_files() {
  for (const std::string& path : std::exchange(spare_files_, {})) ::unlink(path.c_str());
}

void Runner::tidy() {
  drop_spare_files();
  // A supervisor would remove its own only after the daemon has gone, and a killed one never.
  for (const std::string& name : sys::list_folder(home_.run_folder())) {
    if (name.ends_with(kSpareSuffix)) ::unlink(sys::resolve_path(home_.run_folder(), name).c_str());
  }
}

void Runner::forget(const JobId& id, bool runs_again) {
  const std::optional<Ending> ending = over_.at(id).ending;
  over_.erase(id);
  spare_files_.push_back(home_.attempt_file(id));
  if (runs_again || !dismissal_.active()) drop_spare_files();
  if (ending && ending->outcome.exit_code) return;  // Its supervisor has cleared up.
  ::unlink(home_.allocation_file(id).c_str());
  ::unlink(home_.script_file(id).c_str());
}

}  // namespace berth::queue
