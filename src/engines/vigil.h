// How long to wait for jobs, and whom to keep informed meanwhile.
#pragma once

#include <functional>
#include <optional>

#include "model/job.h"
#include "sys/host.h"

namespace berth::engines {

struct Vigil {
  std::optional<sys::Instant> deadline;
  // If it is set, it is told every so often how the job that is being waited for stands.
  std::function<void(const JobId&, const TaskCounts&)> show_progress;

  [[nodiscard]] bool has_run_out() const { return deadline && sys::steady_now() >= *deadline; }
};

}  // namespace berth::engines
