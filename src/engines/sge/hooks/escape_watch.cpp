#include "engines/sge/hooks/escape_watch.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "sys/process.h"
#include "sys/waiting.h"

namespace berth::engines::sge {

EscapeWatch::EscapeWatch(isolate::Cgroup cgroup, bool moves_back)
    : cgroup_(std::move(cgroup)), moves_back_(moves_back), own_helpers_(sys::descendants_of(::getpid())) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::optional<sys::Instant> EscapeWatch::next_look() const {
  if (!cgroup_.confines()) return std::nullopt;
  return last_look_ + interval_;
}

void EscapeWatch::look() {
  if (!cgroup_.confines()) return;
  last_look_ = sys::steady_now();
  interval_ = std::min<Millis>(interval_ * 3 / 2, Seconds(2));
  if (until_exec_ && !sys::is_readable(until_exec_.get())) return;
  until_exec_.close();
  // In this order, a process that starts meanwhile is never taken for one that has left.
  const std::vector<pid_t> family = sys::descendants_of(::getpid());
  const std::vector<pid_t> listed = cgroup_.members();
  std::set<pid_t> in_place(listed.begin(), listed.end());
  in_place.insert(own_helpers_.begin(), own_helpers_.end());
  for (const pid_t pid : family) {
    if (in_place.contains(pid)) continue;
    const std::string elsewhere = cgroup_.cgroup_of(pid);
    // On cgroup v1, a list that is read while a process starts can leave out another.
    if (cgroup_.holds(elsewhere)) continue;
    // A cgroup stops listing a process that is exiting.
    const std::optional<sys::ProcessInfo> process = sys::inspect(pid);
    if (!process || process->is_exiting) continue;
    const bool is_back = moves_back_ && cgroup_.adopt(pid);
    if (!finding_.empty()) continue;
    finding_ = fmt::format("its process {} had been moved to the cgroup {}, where berth did not confine it{}",
                           quote(process->name), elsewhere, is_back ? ", and was moved back" : "");
  }
}

void EscapeWatch::compare_cpu_time(const rusage& used) {
  using Micros = std::chrono::microseconds;
  const std::optional<Micros> inside = cgroup_.cpu_time();
  const Micros in_all =
      Seconds(used.ru_utime.tv_sec + used.ru_stime.tv_sec) + Micros(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
  // Where the shepherd cannot be born in the cgroup, it takes a moment to enter it.
  const Micros margin = Millis(5) + (in_all / 100);
  if (!finding_.empty() || !inside || in_all <= *inside + margin) return;
  finding_ = fmt::format("{} ms of its CPU time were spent outside its cgroup, where berth did not confine it",
                         std::chrono::duration_cast<Millis>(in_all - *inside).count());
}

}  // namespace berth::engines::sge
