#pragma once

#include "base/text.h"

namespace berth::cli {

// What `berth setup` can set up.
Strings setup_targets();

}  // namespace berth::cli
