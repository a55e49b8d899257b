#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "gpu/nvml.h"
#include "sys/fd.h"
#include "sys/host.h"
#include "sys/process_handle.h"

namespace berth::gpu {

// The first argument of the probe process.
constexpr const char* kProbeVerb = "_probe";

// One run of the NVML probe process. It never blocks, so an event loop can drive it.
class Probe {
 public:
  // The probe is given up when it has said nothing for `patience`. That is per card, since waking one can take seconds.
  explicit Probe(Millis patience);

  // Takes what has arrived. Call it when fd() is readable or deadline() has come.
  void advance();
  [[nodiscard]] int fd() const { return pipe_.get(); }
  [[nodiscard]] sys::Instant deadline() const { return deadline_; }
  [[nodiscard]] bool done() const { return done_; }
  [[nodiscard]] const NvmlReport& report() const { return report_; }
  // A process inside a hung driver survives even KILL. It is never waited for.
  [[nodiscard]] bool is_stuck() const;

 private:
  Result<> start();
  void give_up();

  Millis patience_;
  sys::Instant deadline_;
  sys::Fd pipe_;
  std::optional<sys::ProcessHandle> process_;
  std::string text_;
  NvmlReport report_;
  bool done_ = false;
  bool killed_ = false;
};

// Runs a probe to its end.
NvmlReport ask_nvml(Millis patience);

}  // namespace berth::gpu
