#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/options.h"
#include "base/result.h"

namespace berth::engines::sge {

// What the administrator wants the cell to have.
struct Wanted {
  std::vector<std::pair<std::string, std::uint32_t>> hosts;  // Each host has its number of GPUs.
  std::string resource;                                      // Empty for the cell's own, or else "gpu".
  std::string per;                                           // For a new one: "job", "slot", or empty for "job".
};

// Reads --host, --resource and --per.
Result<Wanted> read_wanted(const Arguments& arguments);

}  // namespace berth::engines::sge
