#include "queue/supervisor/stragglers.h"

#include "sys/environment.h"
#include "sys/process_handle.h"

namespace berth::queue {
namespace {

std::vector<pid_t> families_of(const Home& home, const std::vector<sys::ProcessInfo>& all, std::vector<pid_t> roots) {
  return sys::families(all, std::move(roots), [&](pid_t pid) {
    const Strings argv = sys::arguments_of(pid);
    return argv.size() == 3 && (argv[1] == kDaemonVerb || argv[1] == kSupervisorVerb) && argv[2] == home.folder();
  });
}

// They are no longer anyone's children. They are known as the first process, by the variable that names the job, by
// sharing the job's session with one of those, or by descending from any of these.
std::vector<pid_t> orphans(const Home& home, const JobId& job, const sys::ProcessId& first) {
  const std::vector<sys::ProcessInfo> all = sys::all_processes();
  const std::string mark = home.allocation_file(job);
  std::vector<pid_t> roots;
  bool session_is_ours = false;  // Once all of a session has gone, its number can be given to another.
  for (const sys::ProcessInfo& process : all) {
    if (!process.is(first) && sys::find_variable(sys::environment_of(process.pid), kAllocationVariable) != mark)
      continue;
    roots.push_back(process.pid);
    session_is_ours = session_is_ours || process.session == first.pid;
  }
  for (const sys::ProcessInfo& process : all) {
    if (session_is_ours && process.session == first.pid) roots.push_back(process.pid);
  }
  return families_of(home, all, std::move(roots));
}

}  // namespace

std::vector<pid_t> descendants(const Home& home) {
  const std::vector<sys::ProcessInfo> all = sys::all_processes();
  std::vector<pid_t> children;
  for (const sys::ProcessInfo& process : all) {
    if (process.parent == ::getpid()) children.push_back(process.pid);
  }
  return families_of(home, all, std::move(children));
}

void end_stragglers(const Home& home, const Order& order, const std::optional<sys::ProcessId>& first) {
  if (!first) return;
  for (;;) {
    std::vector<pid_t> pids = order.cgroup.confines() ? order.cgroup.members() : orphans(home, order.job, *first);
    if (pids.empty() && sys::is_running(*first)) pids.push_back(first->pid);  // It had not yet moved into the cgroup.
    if (pids.empty()) return;
    order.cgroup.kill();
    for (const pid_t pid : pids) ::kill(pid, SIGKILL);
    for (const pid_t pid : pids) {
      if (const Result<sys::ProcessHandle> process = sys::ProcessHandle::open(pid))
        process->wait(sys::deadline_in(Seconds(1)));
    }
  }
}

}  // namespace berth::queue
