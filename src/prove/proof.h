// `berth doctor --prove` runs real jobs, to see whether the card that CUDA uses is the one granted and recorded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.h"
#include "model/record.h"
#include "model/status.h"
#include "prove/observation.h"

namespace berth::prove {

// One job of the proof. The first three members are planned, and the rest are filled in as it runs.
struct Trial {
  std::uint32_t cards = 0;
  std::string host;      // On a cluster, the node that it asks for.
  std::string gpu_type;  // Only to ask for a MIG instance.
  std::string job;       // Empty if it was not submitted.
  std::optional<Observation> seen;
  std::string problem;  // Why there is no observation.
  std::optional<Record> record;
  std::string record_problem;  // Why history could not be read.
};

struct Proof {
  Status status;
  bool is_cluster = false;
  std::vector<GpuStatus> cards_before;
  std::vector<GpuStatus> cards_after;
  std::vector<Trial> trials;
};

// Whether CUDA could use it once it is free.
bool is_for_cuda(const GpuStatus& card);

// A job for each free card, or one job if none is free; one with no card; and, last, one with two if a host has two.
// There are none if there is no card for CUDA.
std::vector<Trial> plan_trials(const std::vector<GpuStatus>& cards, bool is_cluster);

}  // namespace berth::prove
