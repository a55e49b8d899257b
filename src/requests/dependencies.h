#pragma once

#include <string_view>

#include "base/result.h"
#include "model/request.h"

namespace berth::requests {

// Adds the dependencies in a list such as "12,13", "afterok:12:13,afterany:14" or "singleton" to the request. A job id
// that stands alone is of the kind `usual`.
Result<> add_dependencies(std::string_view list, Dependency::Kind usual, Request& request);

}  // namespace berth::requests
