// What a job takes over from the process that submits it.
#pragma once

#include <cstdint>
#include <vector>

#include "base/text.h"
#include "model/request.h"

namespace berth::requests {

struct Inheritance {
  Strings environment;
  std::vector<std::uint64_t> limits;  // The soft resource limits, as `Work::limits` holds them.
};

// The part of what the submitter has that the request lets the job inherit.
Inheritance inherited_by(const Request& request, Inheritance submitters);

}  // namespace berth::requests
