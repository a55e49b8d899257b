#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/size.h"
#include "base/text.h"
#include "base/time.h"
#include "gpu/inventory.h"
#include "gpu/nvml.h"
#include "isolate/cgroup.h"
#include "model/gpu.h"
#include "model/record.h"
#include "queue/home.h"
#include "sys/fd.h"
#include "sys/process.h"

namespace berth::engines::sge {

// Which of an execution host's cards are taken. Each running shepherd wrapper has one file in /run/berth-sge, and the
// tasks of a parallel job name the same cards in theirs. A claim outlives its wrapper until its processes are gone.

constexpr const char* kClaimsFolder = "/run/berth-sge";

struct Claim {
  std::string name;  // Of its file and of its cgroup.
  std::string job_folder;
  sys::ProcessId wrapper;
  isolate::Cgroup cgroup;
  Record record;
  bool is_task = false;     // Of a parallel job, and not the job's own script.
  bool has_master = false;  // The job's own script is on this host, and its wrapper writes the record.
  BERTH_FIELDS(name, job_folder, wrapper, cgroup, record, is_task, has_master)
};

// All of the host's claims, for as long as nobody else may change them.
class Claims {
 public:
  static Result<Claims> lock(Millis patience);
  // Without the lock, they may be out of date at once.
  static std::vector<Claim> peek();

  // Kills what dead wrappers have left, and drops the claims that are then empty. Returns the records that this ends.
  std::vector<Record> sweep();
  // `variables` are for logins, which lose the job's environment.
  Result<> add(const Claim& claim, const Strings& variables);
  // In every claim that has it.
  void update_record(const Record& record);
  // The claim's record, or the stored one if another task of the job has found it unconfined.
  [[nodiscard]] Record record_of(const Claim& claim) const;
  // Whether it is for this claim to record the job's end.
  bool drop(const Claim& claim);

  [[nodiscard]] const std::vector<Claim>& all() const { return claims_; }

 private:
  explicit Claims(sys::Fd lock) : lock_(std::move(lock)), claims_(peek()) {}

  sys::Fd lock_;
  std::vector<Claim> claims_;
};

// Kills its members, and removes it. False if some are still there after `patience`.
bool empty_out(const isolate::Cgroup& cgroup, Millis patience);

// Each card with its holder: a job that has claimed it, a queue of berth's, or the user of a process that is on it.
std::vector<GpuStatus> card_states(const queue::Home& home, const gpu::NvmlReport& nvml,
                                   const std::vector<Claim>& claims, Bytes idle_memory);

// Writes a running or ended job to the spool. A failure is logged, and stops nothing.
void spool_record(const queue::Home& home, const Record& record);

}  // namespace berth::engines::sge
