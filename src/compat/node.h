#pragma once

#include <cstdint>
#include <string>

#include <fmt/core.h>

#include "base/result.h"
#include "base/size.h"
#include "compat/jobs.h"
#include "queue/client/client.h"

namespace berth::compat {

// This machine, as a Slurm node. CPUs and memory are in use as far as jobs have asked for them.
struct Node {
  std::string name;
  std::string partition;
  std::uint32_t cpus = 0;
  std::uint32_t used_cpus = 0;
  Bytes memory = 0;
  Bytes used_memory = 0;
  std::uint32_t gpus = 0;  // Those that are in order.
  std::uint32_t used_gpus = 0;

  // "idle", "mixed" or "allocated".
  [[nodiscard]] std::string state() const;
  [[nodiscard]] std::string gres() const { return gpus == 0 ? "(null)" : fmt::format("gpu:{}", gpus); }
};

Result<Node> this_node(queue::Client& client);

}  // namespace berth::compat
