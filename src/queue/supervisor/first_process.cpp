#include "queue/supervisor/first_process.h"

#include <sys/ioctl.h>

#include <cerrno>

#include "queue/streams.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/signals.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr int kComplaintsFd = 3;

Strings job_environment(const Home& home, const Launch& launch) {
  const Payload& payload = launch.payload;
  const JobId& id = launch.allocation.job;
  const std::uint32_t cpus = launch.allocation.resources.cpus;
  Strings environment = payload.work.environment;
  // An empty value unsets, so that a job submitted from inside another inherits nothing that describes that one.
  const auto set = [&](std::string_view name, std::string_view value) {
    value.empty() ? sys::unset_variable(environment, name) : sys::set_variable(environment, name, value);
  };
  const auto set_for_slurm_too = [&](std::string_view suffix, std::string_view value) {
    set(fmt::format("BERTH_{}", suffix), value);
    if (payload.work.slurm_variables) set(fmt::format("SLURM_{}", suffix), value);
  };
  set_for_slurm_too("JOB_ID", to_string(id));
  set_for_slurm_too("JOB_NAME", launch.name);
  set_for_slurm_too("SUBMIT_DIR", payload.work.submit_folder);
  set_for_slurm_too("ARRAY_JOB_ID", id.task ? std::to_string(id.number) : "");
  set_for_slurm_too("ARRAY_TASK_ID", id.task ? std::to_string(*id.task) : "");
  set_for_slurm_too("ARRAY_TASK_COUNT", id.task ? std::to_string(launch.array_size) : "");
  if (payload.work.slurm_variables) {
    set("SLURM_CPUS_PER_TASK", payload.cpus_per_task > 0 ? std::to_string(payload.cpus_per_task) : "");
    set("SLURM_GPUS_ON_NODE", std::to_string(launch.allocation.grants.size()));
  }
  set("BERTH_CPUS", cpus > 0 ? std::to_string(cpus) : "");
  set(kAllocationVariable, home.allocation_file(id));
  set(kStepDepthVariable, "");
  if (payload.folder != payload.work.submit_folder) set("PWD", payload.folder);
  show_cards(launch.allocation.grants, environment);
  return environment;
}

// Leaves only the standard streams and kComplaintsFd. The locks must not stay with a process that might block on a
// user's path.
void arrange_descriptors(const FirstProcess& process) {
  for (std::size_t i = 0; i < process.streams.size(); ++i) ::dup2(process.streams[i].get(), static_cast<int>(i));
  if (process.log >= 0) {
    ::dup2(process.log, STDOUT_FILENO);
    ::dup2(process.log, STDERR_FILENO);
  }
  ::dup3(process.complaints, kComplaintsFd, O_CLOEXEC);
  ::closefrom(kComplaintsFd + 1);
}

Result<> prepare(const FirstProcess& process) {
  const Payload& payload = process.launch.payload;
  ::setsid();
  const Result<> marked = process.attempt.mark_process(sys::identify(::getpid()));
  const Result<> entered = process.cell_to_enter == nullptr ? Result<>() : process.cell_to_enter->enter();
  arrange_descriptors(process);
  TRY(marked);
  TRY(in_context("the job cannot be confined", entered));
  TRY(sys::become(payload.owner));

  sys::reset_signals();
  if (payload.attachment == Attachment::kTerminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0)
    return os_error(errno, "take", "the terminal");
  ::umask(payload.work.umask);
  if (::chdir(payload.folder.c_str()) != 0) return os_error(errno, "enter the folder", payload.folder);
  return redirect(payload.streams);
}

}  // namespace

void become_job(const FirstProcess& process) {
  const Work& work = process.launch.payload.work;
  const Result<> prepared = prepare(process);
  Error error = prepared ? Error() : prepared.error();
  if (prepared) {
    Strings argv = work.argv;
    if (!work.script.empty())
      argv.insert(argv.begin() + work.script_position, process.home.script_file(process.launch.allocation.job));
    const Strings environment = job_environment(process.home, process.launch);
    sys::apply_soft_limits(work.limits);
    error = sys::execute(argv, environment);
  }
  static_cast<void>(sys::write_all(kComplaintsFd, error.message, ""));
  // An attached command reports the outcome's reason itself.
  if (process.streams.empty()) sys::tell(error);
  ::_exit(prepared ? sys::exit_code_for(error) : 1);
}

}  // namespace berth::queue
