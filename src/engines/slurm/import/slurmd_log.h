// Adding the jobs in slurmd's log to history.
#pragma once

#include "engines/entry.h"
#include "formats/slurm/slurmd_log.h"

namespace berth::engines::slurm {

LogImport log_import();

Result<> import_slurmd_log(const formats::slurm::SlurmdLog& log, const LogSource& source, history::Intake& intake);

}  // namespace berth::engines::slurm
