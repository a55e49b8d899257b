#include "queue/job_signals.h"

#include <fcntl.h>
#include <unistd.h>

#include "queue/allocation.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/locks.h"
#include "sys/process.h"

namespace berth::queue {
namespace {

// Beyond the bytes that steps' keepers lock.
constexpr off_t kFirstStepByte = off_t{1} << 32U;

// Locks are found in no order, so each splits the range that is left to search.
std::vector<pid_t> enrolled_steps(const sys::Fd& file, pid_t supervisor) {
  // Each search goes through all of the file's locks, and its owner can take any number.
  const sys::Instant give_up_at = sys::steady_now() + Millis(200);
  constexpr std::size_t kSearchesInAnyCase = 64;
  std::vector<pid_t> steps;
  std::vector<std::pair<off_t, off_t>> open = {{kFirstStepByte, 2 * kFirstStepByte}};
  for (std::size_t searches = 0; !open.empty() && (searches < kSearchesInAnyCase || sys::steady_now() < give_up_at);
       ++searches) {
    const auto [from, to] = open.back();
    open.pop_back();
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = from, .l_len = to - from};
    if (from >= to || ::fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK || lock.l_len != 1) continue;
    if (sys::descends_from(lock.l_pid, supervisor)) steps.push_back(lock.l_pid);
    open.emplace_back(from, lock.l_start);
    open.emplace_back(lock.l_start + 1, to);
  }
  return steps;
}

}  // namespace

void enrol_step(const StepLog& step) { sys::try_lock_byte(step.file(), kFirstStepByte + step.number()); }

void signal_job(const std::string& allocation_file, pid_t supervisor, pid_t leader, int signal, SignalScope scope) {
  // Without O_NONBLOCK, a lease of the owner's would hold this up for most of a minute.
  const Result<sys::Fd> file = sys::open_file(allocation_file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const std::vector<pid_t> steps = file ? enrolled_steps(*file, supervisor) : std::vector<pid_t>();
  if (scope == SignalScope::kFull && leader > 0) {
    // As in Slurm, the script's children are its process group. The tasks of a step that is in it are in it too.
    for (const pid_t step : steps) {
      if (::getpgid(step) != leader) ::sigqueue(step, relay_signal(), {.sival_int = signal});
    }
    ::killpg(leader, signal);
    return;
  }
  if (scope != SignalScope::kScript) {
    for (const pid_t step : steps) ::sigqueue(step, relay_signal(), {.sival_int = signal});
  }
  if (scope != SignalScope::kSteps && leader > 0 && std::ranges::count(steps, leader) == 0) ::kill(leader, signal);
}

}  // namespace berth::queue
