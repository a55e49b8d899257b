#pragma once

#include <cstdint>

#include "base/result.h"
#include "base/text.h"
#include "formats/slurm/shape.h"
#include "model/request.h"

namespace berth::requests {

// A request while its options are being read. Counts of GPUs, CPUs, memory and tasks depend on each other, so they are
// kept as they were stated until the last option is known.
struct RequestDraft {
  Request request;
  formats::slurm::Shape shape;
  std::uint32_t cpus_per_node = 0;  // The value of --cpus, or 0 if a later option has counted CPUs in another way.
  Strings ignored;                  // What the user should be told was ignored, such as "--qos".
};

// Works out what the request needs of each node.
Result<Request> settle(const RequestDraft& draft);

}  // namespace berth::requests
