#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace berth::sys {

// Does the work in a process of its own, which may crash, or hang on a file system or a driver for ever. That process
// is never waited for.
Result<std::string> within(Millis patience, const std::function<Result<std::string>()>& work);

}  // namespace berth::sys
