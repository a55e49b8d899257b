// What `berth check` and `berth doctor` read of this host's Slurm.
#pragma once

#include "engines/entry.h"

namespace berth::engines::slurm {

Diagnosis diagnosis();

}  // namespace berth::engines::slurm
