#pragma once

#include <cstdint>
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

// The counts that a card keeps of its memory's troubles.
struct Wear {
  std::optional<std::uint64_t> corrected;
  std::optional<std::uint64_t> uncorrected;
  std::optional<std::uint64_t> remapped;
  std::optional<std::uint64_t> remap_pending;
  std::optional<std::uint64_t> remap_failed;
  BERTH_FIELDS(corrected, uncorrected, remapped, remap_pending, remap_failed)
};

struct GpuUse {
  std::optional<std::vector<GpuProcess>> processes;
  std::optional<std::uint32_t> utilisation;  // Percent.
  std::optional<Bytes> memory;
  std::optional<std::uint32_t> milliwatts;
  std::optional<std::uint64_t> millijoules;  // Since the driver was loaded.
  std::optional<std::uint32_t> celsius;
  Wear wear;
  BERTH_FIELDS(processes, utilisation, memory, milliwatts, millijoules, celsius, wear)
};

// What the processes on a card hold together. It is unknown if they, or the size of any of them, are unknown.
std::optional<Bytes> memory_of_processes(const GpuUse& use);

// Whether these processes are more than a desktop, or contexts that sit idle and hold no more than `idle_memory`
// together. With an `idle_memory` of 0, any process is.
bool is_real_use(const std::vector<GpuProcess>& processes, std::optional<std::uint32_t> utilisation, Bytes idle_memory);

}  // namespace berth
