// What `berth history sync` asks Slurm for, since the hooks are not told it.
#pragma once

#include "engines/entry.h"

namespace berth::engines::slurm {

RecordCompletion record_completion();

}  // namespace berth::engines::slurm
