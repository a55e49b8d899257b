#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/request.h"
#include "queue/allocation.h"

namespace berth::compat {

// The tasks of one step: starting them, passing signals on, and reporting how they ended.

struct Step {
  queue::Allocation allocation;
  std::string allocation_file;
  Strings argv;
  Strings environment;
  std::string folder;
  Streams streams;
  std::string name;
  std::string own_name;  // For its record.
  std::uint32_t tasks = 1;
  std::vector<queue::VisibleCard> grants;
  std::string binding;  // As --gpu-bind has it.
  bool labels_lines = false;
  bool stops_at_failure = false;
};

// Returns the highest of their exit codes.
Result<int> run_tasks(const Step& step);

// Positions among the step's cards.
Result<std::vector<std::size_t>> cards_of_task(std::string_view binding, std::uint32_t rank, std::size_t cards);

}  // namespace berth::compat
