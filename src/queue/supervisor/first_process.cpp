#include "queue/supervisor/first_process.h"

#include <sys/ioctl.h>

#include <cerrno>
#include <climits>

#include "queue/streams.h"
#include "queue/supervisor/surroundings.h"
#include "sys/descriptors.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/foreign_fd.h"
#include "sys/limits.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr int kComplaintsFd = 3;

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
  TRY(become_owner(process.launch));
  if (payload.attachment == Attachment::kTerminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0)
    return os_error(errno, "take", "the terminal");
  if (::chdir(payload.folder.c_str()) != 0) return os_error(errno, "enter the folder", payload.folder);
  const Streams& files = payload.streams;
  if (files.output.empty() && files.error.empty() && files.input.empty()) return {};
  return redirect(files);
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
