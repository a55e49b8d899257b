#include "queue/daemon/explaining_running.h"

#include <algorithm>
#include <functional>

#include "sys/host.h"

namespace berth::queue {
namespace {

// Returns an empty text if the task has every right to be running.
std::string why_it_should_be_over(const RunningTask& task, const Attempt& attempt) {
  const lifecycle::StopRequests& requests = attempt.requests;
  if (requests.cancelled_by) return "it was " + lifecycle::cancelled_by(*requests.cancelled_by).reason;
  if (requests.preempted) return "it was preempted, since " + *requests.preempted;
  if (requests.requeued_by) return "it was " + lifecycle::requeued_by(*requests.requeued_by).reason;
  if (requests.over_share) return *requests.over_share;
  if (task.time_limit && sys::now() > task.started + *task.time_limit)
    return "it has passed its time limit of " + format_duration(*task.time_limit);
  return attempt.process && !sys::is_running(*attempt.process) ? "its command has ended" : "";
}

// Those that wait in the kernel come first.
std::vector<sys::ProcessInfo> processes_of(const RunningTask& task, const Attempt& attempt) {
  std::vector<pid_t> pids = task.placement.cgroup.members();
  if (!task.placement.cgroup.confines() && attempt.supervisor) {
    pids = sys::families(sys::all_processes(), {attempt.supervisor->pid}, [](pid_t pid) { return pid == ::getpid(); });
    std::erase(pids, attempt.supervisor->pid);
  }
  std::vector<sys::ProcessInfo> processes;
  for (const pid_t pid : pids) {
    if (std::optional<sys::ProcessInfo> process = sys::inspect(pid)) processes.push_back(*std::move(process));
  }
  std::ranges::sort(processes, std::greater(), &sys::ProcessInfo::in_kernel);
  return processes;
}

}  // namespace

Explanation explain_running(const RunningTask& task, const Attempt& attempt) {
  constexpr std::size_t kMostNamed = 8;
  Explanation answer{
      .verdict = Explanation::Verdict::kRunning,
      .summary = fmt::format("job {} is running on {}", to_string(task.id), name_cards(task.grant.gpus()))};
  if (task.grant.is_lent) answer.notes.emplace_back("it is preemptible, and stops when another job needs what it has");
  if (!task.observed.note.empty()) answer.notes.push_back(task.observed.note);
  const std::string reason = why_it_should_be_over(task, attempt);
  if (reason.empty()) return answer;
  answer.notes.push_back(reason + ", and keeps what it was given until its last process has gone");
  std::vector<sys::ProcessInfo> left = processes_of(task, attempt);
  if (left.empty()) return answer;
  const std::size_t unnamed = left.size() - std::min(left.size(), kMostNamed);
  left.resize(left.size() - unnamed);
  for (const sys::ProcessInfo& process : left) {
    answer.notes.push_back(fmt::format("process {} ({}) {}", process.pid, process.name,
                                       process.in_kernel ? "waits in the kernel" : "is still there"));
  }
  if (unnamed > 0) answer.notes.push_back(fmt::format("there are {} more", unnamed));
  answer.help = left.front().in_kernel
                    ? "not even KILL breaks some such waits; if it lasts, see dmesg for a hung driver or file system"
                    : "what outlasts TERM gets KILL after the kill_wait of berth.toml";
  return answer;
}

}  // namespace berth::queue
