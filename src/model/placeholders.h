// Replacing {NAME} with a parameter's value.
//
// Braces around anything but a parameter's name stay as they are, and so does ${NAME}, which belongs to a shell or to
// Hydra. A value is never searched for placeholders itself.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "model/sweep.h"

namespace berth {

constexpr std::size_t kLongestParameterName = 200;

bool has_placeholder(std::string_view text, std::string_view name);

// For a name or a path. A result that is longer than any of those may be is cut short.
std::string fill_in(std::string_view text, const Parameters& parameters);
// The same for a file name's pattern, in which a value's "%" must not start a pattern of its own.
std::string fill_in_pattern(std::string_view pattern, Parameters parameters);

// Fills in each argument from the position `first` on. In the code that follows `sh -c` or the like, a value that the
// shell could misread is replaced by a reference to the parameter's variable, and so is never run or split.
Result<Strings> fill_in_command(Strings argv, std::size_t first, const Parameters& parameters);

}  // namespace berth
