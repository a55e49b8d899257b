#pragma once

#include <optional>
#include <vector>

#include "base/codec.h"
#include "base/size.h"
#include "base/text.h"

namespace berth {

// What is happening on a card at one moment. What the driver will not say is unknown, and never zero.

struct GpuProcess {
  std::int32_t pid = 0;
  std::optional<Bytes> memory;
  bool only_draws = false;  // A display server or a window.
  BERTH_FIELDS(pid, memory, only_draws)
};

struct GpuUse {
  std::optional<std::vector<GpuProcess>> processes;
  std::optional<std::uint32_t> utilisation;  // Percent.
  std::optional<Bytes> memory;
  BERTH_FIELDS(processes, utilisation, memory)
};

// Whether these processes are more than a desktop, or contexts that sit idle and hold no more than `idle_memory`
// together. With an `idle_memory` of 0, any process is.
bool is_real_use(const std::vector<GpuProcess>& processes, std::optional<std::uint32_t> utilisation, Bytes idle_memory);

}  // namespace berth
