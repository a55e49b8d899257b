// How a request lays tasks, GPUs, CPUs and memory over nodes, as sbatch and srun read their options.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/size.h"
#include "model/cluster.h"

namespace berth::formats::slurm {

using Count = std::optional<std::uint32_t>;

// What was stated. Of the ways to ask for CPUs, and of those for memory, only the latest is kept.
struct Shape {
  Count nodes;
  Count most_nodes;
  Count tasks;
  Count tasks_per_node;
  Count tasks_per_gpu;
  Count gpus;
  Count gpus_per_node;
  Count gpus_per_task;
  std::string gpu_type;
  std::vector<Gres> other_gres;  // Such as shards, or GPUs of a second type.
  Count cpus_per_task;
  Count cpus_per_gpu;
  std::optional<Bytes> memory;
  std::optional<Bytes> memory_per_cpu;
  std::optional<Bytes> memory_per_gpu;

  // Takes an option by its full name, and does nothing for one that is not about the shape.
  Result<> apply(std::string_view option, std::string_view value);

  // What follows from it. Nothing where Slurm is free to choose.
  [[nodiscard]] Count node_count() const;
  [[nodiscard]] Count task_count() const;
  [[nodiscard]] Count tasks_on_node() const;  // On the fullest.
  [[nodiscard]] Count gpu_count() const;
  [[nodiscard]] Count gpus_on_node() const;

  // The least that every node must have, and the totals.
  [[nodiscard]] Demand demand() const;
};

Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t least);
// The value of --gres. From Slurm 23.11 a count may also follow "=", as in "gpu:a100=2".
Result<std::vector<Gres>> parse_requested_gres(std::string_view text);

}  // namespace berth::formats::slurm
