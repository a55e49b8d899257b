#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "formats/sge/cell.h"
#include "model/request.h"

namespace berth::engines::sge {

// From a request to the options of qsub and qrsh. The table of options gives the words that are the same in every
// cell, and these functions add those that depend on this cell.

// The options that say what the job needs of hosts and queues.
Result<Strings> resource_options(const Request& request);
// The options that say when and how the job runs.
Result<Strings> job_options(const Request& request);

// The first parallel environment that a queue offers, and that puts `cpus` slots on each of `nodes` hosts.
Result<std::string> parallel_environment_for(std::uint32_t nodes, std::uint32_t cpus);

// The complexes that count GPUs and memory.
struct GpuResource {
  std::string name;  // Empty if the cell has none.
  bool is_per_slot = false;
  std::string memory;  // The consumable for memory, or empty.
  bool memory_is_per_slot = false;
};
Result<GpuResource> gpu_resource();

// The items of -l that choose a type or size of card, in the words that the hosts' sensors report.
Result<Strings> card_requests(const Resources& wanted);

}  // namespace berth::engines::sge
