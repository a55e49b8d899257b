#pragma once

#include "formats/sge/cell.h"
#include "model/request.h"

namespace berth::engines::sge {

// From a request to the options of qsub and qrsh, in the terms of this cell.

// What it takes of hosts and queues.
Result<Strings> resource_options(const Request& request);
// And all the rest of it.
Result<Strings> job_options(const Request& request);

// The first that a queue offers, and that puts so many slots on each of so many hosts.
Result<std::string> parallel_environment_for(std::uint32_t nodes, std::uint32_t cpus);

// The complexes that count GPUs and memory.
struct GpuResource {
  std::string name;  // Empty if the cell has none.
  bool is_per_slot = false;
  std::string memory;  // The consumable for memory, or empty.
  bool memory_is_per_slot = false;
};
Result<GpuResource> gpu_resource();

// Grid Engine refuses some characters, and a digit at the start.
std::string job_name_for(std::string_view name);

}  // namespace berth::engines::sge
