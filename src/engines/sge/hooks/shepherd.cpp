#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "engines/history.h"
#include "engines/sge/applied.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/hooks.h"
#include "engines/sge/hooks/assignment.h"
#include "engines/sge/hooks/escape_watch.h"
#include "formats/sge/accounting.h"
#include "health/drains.h"
#include "health/monitor.h"
#include "model/record_join.h"
#include "node/hook_log.h"
#include "node/watch.h"
#include "queue/allocation.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/terminal.h"
#include "sys/users.h"
#include "sys/waiting.h"
#include "sys/worker.h"

namespace berth::engines::sge {
namespace {

// What execd does with a job whose shepherd exits with these.
constexpr int kQueueError = 8;
constexpr int kRequeue = 25;
constexpr int kJobError = 30;

int code_for(const Error& error) {
  if (error.code == EBUSY) return kRequeue;
  return error.blame == Blame::kInput ? kJobError : kQueueError;
}

// The job's folder belongs to Grid Engine's administrator, and may be on NFS, where root has no rights.
Result<> write_in_job_folder(const std::string& name, std::string_view text) {
  struct stat folder{};
  ::stat(".", &folder);
  const sys::ActingAs administrator({.uid = folder.st_uid, .gid = folder.st_gid});
  const sys::Fd file = TRY(sys::open_file(name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0644));
  return sys::write_all(file.get(), text, name);
}

int refuse(int code, const std::string& subject, const Error& error, std::string_view fate = "was not started") {
  node::log_hook_failure(fmt::format("{} {}: {}", subject, fate, error.message));
  static_cast<void>(write_in_job_folder("error", fmt::format("berth: {}\n", printable(error.message))));
  static_cast<void>(write_in_job_folder("exit_status", fmt::format("{}\n", code)));
  return code;
}

// The site's own wrapper, or else the shepherd beside the execd that started this.
Result<Strings> real_shepherd(const std::string& folder, const formats::sge::ActiveJob& job) {
  const std::string own = TRY(read_applied(folder)).value_before(job.record.host, "runs").value_or("");
  if (!own.empty()) return Strings{own};
  const std::string execd = sys::canonical_path(fmt::format("/proc/{}/exe", ::getppid())).value_or("");
  const std::string root = sys::parent_of(sys::parent_of(common_folder()));
  for (const std::string& place : {sys::parent_of(execd), fmt::format("{}/bin/{}", root, sys::variable("SGE_ARCH"))}) {
    // Without -bg, qrsh breaks.
    if (sys::exists(place + "/sge_shepherd")) return Strings{place + "/sge_shepherd", "-bg"};
  }
  return sys::find_program("sge_shepherd", sys::variable("PATH"), "/").map([](std::string path) {
    return Strings{std::move(path), "-bg"};
  });
}

// The grant is taken out, or `qsub -V` would hand it on to another job.
Result<> set_job_variables(Strings environment, const Strings& variables) {
  std::erase_if(environment, [](const std::string& line) {
    return line.starts_with(formats::sge::kGrantPrefix) || line.starts_with("BERTH_ARRAY_") ||
           is_among(cut(line, '=').first, "BERTH_ALLOCATION BERTH_STEP_DEPTH");
  });
  if (!sys::find_variable(variables, "HIP_VISIBLE_DEVICES").empty()) {
    for (const std::string_view name : words("ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL"))
      sys::unset_variable(environment, name);
  } else if (!sys::find_variable(variables, "CUDA_VISIBLE_DEVICES").empty()) {
    queue::hide_inherited_amd_cards(environment);
  }
  for (const std::string& variable : variables) {
    if (variable.starts_with("BERTH_") || is_among(cut(variable, '_').first, "CUDA HIP ROCR") ||
        variable.starts_with("SGE_HGR_") || variable.starts_with(isolate::kSessionBusVariable))
      environment.push_back(variable);
  }
  return write_in_job_folder("environment", join(environment, "\n") + "\n");
}

// `apply` turns the engine's scopes off. This covers a cell where that has not been done, or has been undone.
Result<> keep_out_of_systemd_scope(const formats::sge::ActiveJob& job, const Assignment& assignment) {
  if (!job.moves_to_systemd_scope || !assignment.claim.cgroup.confines()) return {};
  node::log_hook_failure(fmt::format(
      "job {} was kept out of the engine's systemd scope, so the engine sees none of its use; run `apply` again",
      job.record.job));
  return write_in_job_folder("config", formats::sge::without_systemd_scope(TRY(sys::read_file("config"))));
}

struct ShepherdEnd {
  int status = 0;
  bool was_told_to_kill = false;
};

// Returns only if it cannot. `inside` says whether this process was born in the job's cgroup.
Result<> become_shepherd(const Strings& shepherd, const Assignment& assignment, bool inside) {
  if (!inside) TRY(assignment.claim.cgroup.enter());
  for (const std::string& file : assignment.denied_files) {
    if (::access(file.c_str(), R_OK) == 0) return fail("its cgroup does not keep it from {}", file);
  }
  if (assignment.confinement.user_manager == isolate::UserManager::kHidden) {
    // The shepherd itself refuses a job whose owner has no account.
    if (const std::optional<uid_t> owner = sys::uid_of(assignment.claim.record.user))
      TRY(isolate::hide_user_manager(*owner));
  }
  return Failure(sys::execute(shepherd, sys::current_environment()));
}

// The record stops saying that the job is confined as soon as that is known, and so does the claim, from which a
// killed wrapper's job is recorded.
void record_escape(const queue::Home& home, const EscapeWatch& watch, Claim& claim) {
  if (watch.finding().empty() || contains(claim.record.note, watch.finding())) return;
  claim.record.isolation = isolate::to_string(isolate::Mechanism::kNone);
  claim.record.add_note(watch.finding());
  node::log_hook_failure(fmt::format("job {} was not confined: {}", claim.record.job, watch.finding()));
  if (Result<Claims> claims = Claims::lock(Seconds(5))) claims->update_record(claim.record);
  spool_record(home, claim.record);
}

// The child keeps the signals blocked, as execd leaves them, until the shepherd is ready for them.
Result<ShepherdEnd> escort(const queue::Home& home, const Strings& shepherd, Assignment& assignment,
                           const sys::Fd& signals) {
  EscapeWatch watch(assignment.claim.cgroup, !assignment.confinement.can_be_left());
  sys::Pipe until_exec = TRY(sys::make_pipe(0));
  bool inside = false;
  const pid_t child = TRY(assignment.claim.cgroup.fork(inside));
  if (child == 0) ::_exit(refuse(kQueueError, "a job", become_shepherd(shepherd, assignment, inside).error()));
  until_exec.write.close();
  watch.await_exec(std::move(until_exec.read));
  ShepherdEnd end;
  rusage used{};
  for (pid_t ended = 0; (ended = ::wait4(-1, &end.status, WNOHANG, &used)) != child && ended >= 0;) {
    if (ended == 0 && !sys::wait_readable(signals.get(), watch.next_look())) {
      watch.look();
      record_escape(home, watch, assignment.claim);
    }
    while (const std::optional<int> signal = sys::next_signal(signals)) {
      end.was_told_to_kill = end.was_told_to_kill || signal == SIGTSTP;
      if (signal != SIGCHLD) ::kill(child, *signal);
    }
  }
  watch.look();
  watch.compare_cpu_time(used);
  record_escape(home, watch, assignment.claim);
  return end;
}

Outcome outcome_after(const ShepherdEnd& end) {
  if (WIFSIGNALED(end.status))
    return {.state = JobState::kLost, .reason = "its shepherd was killed, so berth ended what was left of it"};
  std::optional<Outcome> outcome = formats::sge::outcome_in_usage(sys::read_value("usage"));
  const int code = WEXITSTATUS(end.status);
  // The wrapper's own child refused the job, and never became the shepherd.
  if (const std::string error = sys::read_value("error"); code == kQueueError && error.starts_with("berth: "))
    return {.state = JobState::kRequeued, .reason = std::string(cut(error, ' ').second)};
  if (code != 0 || !outcome) {
    Outcome failure = formats::sge::outcome_of_failure(code);
    failure.exit_code = outcome.value_or(Outcome()).exit_code;
    return failure;
  }
  if (end.was_told_to_kill && outcome->signal) {
    outcome->state = JobState::kUnknown;
    outcome->reason = "Grid Engine killed it, and its accounting says whether for qdel or for a limit";
  }
  return *std::move(outcome);
}

// A process that is stuck in the driver keeps the claim, and a later sweep drops it.
void release(const queue::Home& home, Assignment assignment, const Outcome& outcome) {
  Claim& claim = assignment.claim;
  bool records = !claim.is_task;
  if (empty_out(claim.cgroup, Seconds(10))) {
    Result<Claims> claims = Claims::lock(Seconds(60));
    assignment.card_locks.clear();
    if (claims) {
      claim.record = claims->record_of(claim);
      records = claims->drop(claim);
    }
  }
  claim.record.ended = sys::now();
  claim.record.outcome = claim.is_task ? Outcome() : outcome;
  if (records) spool_record(home, claim.record);
}

// Grid Engine does not count reruns, so history does. One that cannot be read stops no rerun.
bool has_used_its_reruns(const queue::Home& home, const Record& job) {
  const auto is_earlier_run = [&](const Record& each) {
    return each.engine == job.engine && each.cluster == job.cluster && each.job == job.job && !each.gpus.empty();
  };
  const Result<std::string> verdict = sys::within(Seconds(15), [&]() -> Result<std::string> {
    const std::unique_ptr<history::Store> store = TRY(history_to_read(home));
    const history::Query requeued{.job = job.job, .user = job.user, .states = {JobState::kRequeued}};
    const std::vector<Record> runs = join_nodes(TRY(history::find_all(*store, requeued)));
    return std::ranges::count_if(runs, is_earlier_run) >= health::kMostReruns ? "used" : "";
  });
  return verdict == "used";
}

// In words, if the job is to run again after one. The cards are still claimed during the look, so that a faulty one is
// drained before this job's next run, or any other, can get it.
std::string fault_behind(const queue::Home& home, const formats::sge::ActiveJob& job, const Claim& claim,
                         const Outcome& outcome) {
  if (outcome.state != JobState::kFailed || claim.is_task || claim.record.gpus.empty() ||
      sys::find_variable(job.environment, kRequeueVariable).empty())
    return "";
  static_cast<void>(sys::within(
      Seconds(30), [&] { return node::look_at_node(home).map([](const auto& /*cards*/) { return std::string(); }); }));
  std::string fault = health::fault_among(health::read_drains(home.health_folder()), claim.record.gpus);
  if (fault.empty())
    fault = health::contained_fault_among(home.health_folder(), claim.record.gpus, claim.record.moment());
  return fault.empty() || has_used_its_reruns(home, claim.record) ? "" : fault;
}

int run_job(const queue::Home& home, const std::string& folder, formats::sge::ActiveJob job, const sys::Fd& signals) {
  const std::string subject = "job " + job.record.job;
  job.record.cluster = cluster_name();
  if (!job.record.note.empty()) node::log_hook_failure(fmt::format("{}: {}", subject, job.record.note));
  const Result<Strings> shepherd = real_shepherd(folder, job);
  if (!shepherd) return refuse(kQueueError, subject, shepherd.error());
  Result<Assignment> assignment = assign(home, folder, job);
  if (!assignment) {
    // It has neither start nor end, so that a job which is refused again and again stays one record.
    job.record.outcome = {.state = JobState::kRequeued, .reason = assignment.error().message};
    if (job.parallel_task.empty()) spool_record(home, job.record);
    return refuse(code_for(assignment.error()), subject, assignment.error());
  }
  if (assignment->is_first) spool_record(home, assignment->claim.record);
  const Result<ShepherdEnd> end = set_job_variables(job.environment, assignment->variables)
                                      .and_then([&] { return keep_out_of_systemd_scope(job, *assignment); })
                                      .and_then([&] { return escort(home, *shepherd, *assignment, signals); });
  Outcome outcome = end ? outcome_after(*end) : Outcome{.state = JobState::kRequeued, .reason = end.error().message};
  const std::string fault = fault_behind(home, job, assignment->claim, outcome);
  if (!fault.empty()) std::tie(outcome.state, outcome.reason) = std::pair(JobState::kRequeued, fault);
  release(home, *std::move(assignment), outcome);
  if (!fault.empty()) return refuse(kRequeue, subject, {.message = fault}, "runs again");
  if (!end) return refuse(kQueueError, subject, end.error());
  // execd treats a shepherd that died in another way than one that failed.
  if (WIFSIGNALED(end->status)) static_cast<void>(::raise(SIGKILL));
  return WEXITSTATUS(end->status);
}

Result<formats::sge::ActiveJob> job_of_this_folder() {
  const std::string config = TRY(sys::read_file("config"));
  const std::string environment = TRY(sys::read_file("environment"));
  return formats::sge::read_active_job(TRY(sys::working_folder()), config, environment);
}

}  // namespace

int wrap_shepherd(const std::string& folder) {
  const Result<sys::Fd> signals = sys::catch_signals(
      {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH});
  sys::set_process_name("berth-shepherd");
  sys::become_root_again();
  const Result<formats::sge::ActiveJob> job = job_of_this_folder();
  if (!job && !sys::exists("config")) {
    sys::tell("this is for sge_execd to run, as its shepherd_cmd");
    return kQueueError;
  }
  if (!job) return refuse(code_for(job.error()), "a job", job.error());
  // Where this file is missing, execd blames the host for a wrapper that is killed, and closes its queues.
  static_cast<void>(write_in_job_folder("exit_status", ""));
  const Result<queue::Home> home = queue::Home::locate();
  if (!signals || !home) return refuse(kQueueError, "a job", signals ? home.error() : signals.error());
  return run_job(*home, folder, *job, *signals);
}

}  // namespace berth::engines::sge
