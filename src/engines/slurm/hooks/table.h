// The hooks that slurmd runs, by the names that `berth hook` knows them by.
#pragma once

#include "engines/entry.h"

namespace berth::engines::slurm {

HookTable hook_table();

}  // namespace berth::engines::slurm
