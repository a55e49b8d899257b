#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/codec.h"
#include "base/size.h"
#include "base/text.h"

namespace berth {

constexpr std::string_view kSimulatedDiscovery = "simulated";

struct Status {
  std::string engine;
  std::int32_t pid = 0;
  std::string version;
  std::string home;
  bool shared = false;    // It serves every user.
  std::string isolation;  // "cgroup2", "cgroup1" or "none".
  std::string why_unconfined;
  bool limits_memory = false;
  std::string discovery;  // "nvml", "procfs" or "simulated".
  std::uint32_t gpus = 0;
  std::uint32_t free_gpus = 0;
  std::uint32_t cpus = 0;
  Bytes memory = 0;
  std::uint64_t running = 0;
  std::uint64_t waiting = 0;
  Strings warnings;
  bool is_systems = false;  // Commands find it without BERTH_HOME.
  Strings reservations;
  bool is_for_jobs_only = false;  // Programs that users start at a login cannot open the cards.
  BERTH_FIELDS(engine, pid, version, home, shared, isolation, why_unconfined, limits_memory, discovery, gpus, free_gpus,
               cpus, memory, running, waiting, warnings, is_systems, reservations, is_for_jobs_only)

  // A released daemon says so only by the name in `discovery`.
  [[nodiscard]] bool is_simulated() const { return discovery == kSimulatedDiscovery; }
};

}  // namespace berth
