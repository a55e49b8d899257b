#include "queue/supervisor/first_process.h"

#include <sched.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <climits>

#include "isolate/user_manager.h"
#include "model/wiring.h"
#include "queue/streams.h"
#include "sys/descriptors.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/foreign_fd.h"
#include "sys/limits.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr int kComplaintsFd = 3;

// Those that only the start decides.
std::vector<std::pair<std::string, std::string>> slurm_variables(const Launch& launch) {
  const Allocation& allocation = launch.allocation;
  const std::string number = std::to_string(allocation.own_number > 0 ? allocation.own_number : allocation.job.number);
  const std::string cpus = std::to_string(std::max(1U, allocation.resources.cpus));
  Strings indices;
  for (const VisibleCard& grant : allocation.grants) indices.push_back(std::to_string(grant.gpu.index.value_or(0)));
  return {{"SLURM_JOB_ID", number},
          {"SLURM_JOBID", number},
          {"SLURM_CPUS_ON_NODE", cpus},
          {"SLURM_JOB_CPUS_PER_NODE", cpus},
          {"SLURM_CPUS_PER_TASK", launch.payload.cpus_per_task > 0 ? std::to_string(launch.payload.cpus_per_task) : ""},
          {"SLURM_GPUS_ON_NODE", indices.empty() ? "" : std::to_string(indices.size())},
          {"SLURM_JOB_GPUS", join(indices, ",")}};
}

// A job that cannot be kept to them still runs.
void keep_to_cpus(const std::string& list) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const std::size_t cpu : cpus_in(list)) {
    if (cpu < CPU_SETSIZE) CPU_SET(cpu, &wanted);
  }
  ::sched_setaffinity(0, sizeof wanted, &wanted);
}

Result<> take_streams(const sys::Fd& parked) {
  const std::vector<sys::Fd> streams = TRY(sys::unpark(parked));
  for (std::size_t i = 0; i < streams.size(); ++i) ::dup2(streams[i].get(), static_cast<int>(i));
  return {};
}

// Leaves only the standard streams and kComplaintsFd. The locks must not stay with a process that might block on a
// user's path.
Result<> arrange_descriptors(const FirstProcess& process) {
  Result<> has_streams;
  if (process.parked_streams) has_streams = take_streams(process.parked_streams);
  if (process.log >= 0) {
    ::dup2(process.log, STDOUT_FILENO);
    ::dup2(process.log, STDERR_FILENO);
  }
  ::dup3(process.complaints, kComplaintsFd, O_CLOEXEC);
  sys::close_descriptors_from(kComplaintsFd + 1);
  return has_streams;
}

Result<> prepare(const FirstProcess& process) {
  const Payload& payload = process.launch.payload;
  ::setsid();
  if (process.family_mark) sys::set_family_mark(*process.family_mark);
  const Result<> marked = process.attempt.mark_process(sys::identify(::getpid()));
  const Result<> entered = process.cgroup_to_enter == nullptr ? Result<>() : process.cgroup_to_enter->enter();
  TRY(arrange_descriptors(process));
  TRY(marked);
  TRY(in_context("the job cannot be confined", entered));
  if (process.launch.hides_user_manager)
    TRY(in_context("the job cannot be confined", isolate::hide_user_manager(payload.owner.uid)));
  if (!process.launch.cpus.empty()) keep_to_cpus(process.launch.cpus);
  TRY(sys::become(payload.owner));

  sys::unblock_signals();  // A supervisor ignores none.
  if (payload.attachment == Attachment::kTerminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0)
    return os_error(errno, "take", "the terminal");
  ::umask(payload.work.umask);
  if (::chdir(payload.folder.c_str()) != 0) return os_error(errno, "enter the folder", payload.folder);
  const Streams& files = payload.streams;
  if (files.output.empty() && files.error.empty() && files.input.empty()) return {};
  return redirect(files);
}

Strings job_environment(const Home& home, const Launch& launch) {
  const Payload& payload = launch.payload;
  const JobId& id = launch.allocation.job;
  const std::uint32_t cpus = launch.allocation.resources.cpus;
  Strings environment = payload.work.environment;
  // An empty value unsets, so that a job submitted from inside another inherits nothing that describes that one.
  const auto set = [&](std::string_view name, std::string_view value) {
    if (value.empty()) {
      sys::unset_variable(environment, name);
    } else {
      sys::set_variable(environment, name, value);
    }
  };
  const auto set_for_slurm_too = [&](std::string_view suffix, std::string_view value) {
    set(fmt::format("BERTH_{}", suffix), value);
    if (payload.work.slurm_variables) set(fmt::format("SLURM_{}", suffix), value);
  };
  set("BERTH_JOB_ID", to_string(id));
  set_for_slurm_too("RESTART_COUNT", launch.attempt > 0 ? std::to_string(launch.attempt) : "");
  set_for_slurm_too("JOB_NAME", launch.name);
  set_for_slurm_too("SUBMIT_DIR", payload.work.submit_folder);
  set_for_slurm_too("ARRAY_JOB_ID", id.task ? std::to_string(id.number) : "");
  set_for_slurm_too("ARRAY_TASK_ID", id.task ? std::to_string(*id.task) : "");
  set_for_slurm_too("ARRAY_TASK_COUNT", id.task ? std::to_string(launch.array_size) : "");
  if (payload.work.slurm_variables) {
    for (const auto& [name, value] : slurm_variables(launch)) set(name, value);
  }
  set("BERTH_CPUS", cpus > 0 ? std::to_string(cpus) : "");
  set(kAllocationVariable, home.allocation_file(id));
  set(kStepDepthVariable, "");
  if (payload.folder != payload.work.submit_folder) set("PWD", payload.folder);
  if (launch.hides_user_manager) set(isolate::kSessionBusVariable, isolate::kNoSessionBus);
  show_cards(launch.allocation.grants, environment, launch.allocation.company);
  return environment;
}

// Returns only if the command cannot be run, and then gives the exit code.
int run_command(const FirstProcess& process) {
  const Work& work = process.launch.payload.work;
  const Result<> prepared = prepare(process);
  Error error = prepared ? Error() : prepared.error();
  if (prepared) {
    Command& command = process.command;
    if (work.slurm_variables) sys::set_variable(command.environment, "SLURM_TASK_PID", std::to_string(::getpid()));
    sys::apply_soft_limits(work.limits);
    if (command.prepared) command.prepared->try_execute();
    error = sys::execute(command.argv, command.environment);
  }
  // The supervisor reads this only after the exit, so it must fit in the pipe.
  error.message = shorten(error.message, PIPE_BUF);
  static_cast<void>(sys::write_all(kComplaintsFd, error.message, ""));
  // An attached command reports the outcome's reason itself.
  if (process.launch.payload.attachment == Attachment::kNone) sys::tell(error);
  return prepared ? sys::exit_code_for(error) : 1;
}

}  // namespace

Command command_of(const Home& home, const Launch& launch) {
  const Work& work = launch.payload.work;
  Command command{.argv = work.argv, .environment = job_environment(home, launch)};
  if (!work.script.empty())
    command.argv.insert(command.argv.begin() + work.script_position, home.script_file(launch.allocation.job));
  // SLURM_TASK_PID is known only in the child.
  if (!work.slurm_variables) command.prepared.emplace(command.argv, command.environment);
  return command;
}

void become_job(const FirstProcess& process) { ::_exit(run_command(process)); }

}  // namespace berth::queue
