#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/job.h"

namespace berth::formats {

struct PatternValues {
  JobId job;
  std::string_view name;
  std::string_view user;
  std::string_view host;
  JobNumber own_number = 0;  // Of a task that has one.
  std::optional<std::uint32_t> step;
  std::uint32_t rank = 0;
};

// Fills in sbatch's file name pattern: %j (job id), %J (with the step), %s (step), %A (array), %a (index), %x (name),
// %u (user), %N (host), %t (rank), %n (0) and %%. A width, as in %4a, pads a number. Anything else stays as it is.
std::string expand_file_pattern(std::string_view pattern, const PatternValues& values);

}  // namespace berth::formats
