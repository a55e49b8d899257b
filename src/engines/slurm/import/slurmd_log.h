// Adding the jobs in slurmd's log to history.
#pragma once

#include "engines/entry.h"

namespace berth::engines::slurm {

LogImport log_import();

}  // namespace berth::engines::slurm
