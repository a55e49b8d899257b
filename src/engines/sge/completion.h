// What berth takes from Grid Engine's accounting file, since the hooks are not told it.
#pragma once

#include "engines/entry.h"

namespace berth::engines::sge {

RecordCompletion record_completion();

}  // namespace berth::engines::sge
