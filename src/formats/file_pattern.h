#pragma once

#include <string>
#include <string_view>

#include "model/job.h"

namespace berth::formats {

struct PatternValues {
  JobId job;
  std::string_view name;
  std::string_view user;
  std::string_view host;
};

// Fills in sbatch's file name pattern: %j and %J (job id), %A (array), %a (index), %x (name), %u (user), %N (host),
// %t and %n (always 0) and %%. A width, as in %4a, pads a number with zeros. Anything else stays as it is.
std::string expand_file_pattern(std::string_view pattern, const PatternValues& values);

}  // namespace berth::formats
