// The wrapper starts the shepherd in the job's cgroup, but the shepherd is root, and so is what it may run: a site's
// wrapper, or sshd with pam_systemd. Any of them can move the job out again. So the wrapper looks for that.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "isolate/cgroup.h"
#include "sys/fd.h"
#include "sys/host.h"

namespace berth::engines::sge {

class EscapeWatch {
 public:
  // It must be made before the shepherd is started. It makes this process adopt the job's orphans.
  EscapeWatch(isolate::Cgroup cgroup, bool moves_back);
  // The shepherd may have to enter the cgroup after the fork. Only it holds the other end of this pipe, until its exec,
  // and until then a look finds nothing.
  void await_exec(sys::Fd pipe) { until_exec_ = std::move(pipe); }

  // Looks come often at first, while the job is being started. Nothing if the job is not confined at all.
  [[nodiscard]] std::optional<sys::Instant> next_look() const;
  // Compares this process's descendants with the cgroup's members.
  void look();
  // Catches what ran outside between two looks, with cgroup v2. `used` is by the shepherd and all that it waited for.
  void compare_cpu_time(const rusage& used);

  // A note for the job's record. It is empty while nothing has been found outside.
  [[nodiscard]] const std::string& finding() const { return finding_; }

 private:
  isolate::Cgroup cgroup_;
  bool moves_back_;
  sys::Fd until_exec_;
  std::vector<pid_t> own_helpers_;
  sys::Instant last_look_ = sys::steady_now();
  Millis interval_{4};
  std::string finding_;
};

}  // namespace berth::engines::sge
