// The hooks that Grid Engine and its administrator run, by the names that `berth hook` knows them by.
#pragma once

#include "engines/entry.h"

namespace berth::engines::sge {

HookTable hook_table();

}  // namespace berth::engines::sge
