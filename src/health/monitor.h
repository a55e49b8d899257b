#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "formats/kernel_log.h"
#include "health/drains.h"
#include "health/log_tail.h"
#include "history/spool.h"
#include "model/fault.h"
#include "model/gpu.h"
#include "model/gpu_use.h"

namespace berth::health {

// Turns what the driver says into faults, spools each one once, and drains a card for a hardware fault. The queue's
// daemon keeps one; on a cluster's node the sensor, `sync` and the health check each have their own, and they agree
// through the file health/HOST.seen. That file is only a memory of the last look, and may be deleted.
class Monitor {
 public:
  Monitor(std::string folder, history::Spool spool, std::string kernel_log)
      : folder_(std::move(folder)), spool_(std::move(spool)), log_(std::move(kernel_log)) {}

  [[nodiscard]] int log_fd() const { return log_.fd(); }

  // A line of the kernel's log may have no time of its own. If it has only just been written, its time is now.
  enum class LogAge : std::uint8_t { kUnknown, kJustWritten };

  // These two only collect faults for `record`. The first returns whether any are waiting.
  bool collect_from_log(LogAge age);
  void collect(std::vector<Fault> faults);

  // Compares the cards with the last look, and records all that is new, which it returns. What could not be written
  // is tried again by the next call.
  Result<std::vector<Fault>> record(const std::vector<Gpu>& cards, const std::map<std::string, GpuUse>& use);

  // With those that could not be written yet.
  [[nodiscard]] Drains drains() const;
  Result<> resume(const std::string& uuid);

 private:
  std::string folder_;
  history::Spool spool_;
  LogTail log_;
  std::vector<formats::LoggedFault> collected_;
  Drains unwritten_;
  Time looked_;
};

// In words, a contained memory error that a monitor has recorded on one of the cards since then, or an empty text. It
// drains nothing, but a job that failed of it deserves another run.
std::string contained_fault_among(const std::string& folder, const std::vector<Gpu>& cards, Time since);

}  // namespace berth::health
