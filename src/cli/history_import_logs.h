// Adding slurmd's and the kernel's logs to history, with what the options of `history import` say of their origin.
#pragma once

#include <vector>

#include "base/options.h"
#include "formats/slurm/slurmd_log.h"
#include "history/intake.h"
#include "importers/kernel_log.h"

namespace berth::cli {

Result<> import_slurmd_log(const formats::slurm::SlurmdLog& log, const Arguments& arguments, history::Intake& intake);

Result<importers::KernelLogOrigin> origin_of_kernel_log(const Arguments& arguments);
// It adds all of the faults or none.
Result<> import_kernel_log(std::vector<formats::LoggedFault> lines, const importers::KernelLogOrigin& origin,
                           history::Intake& intake);

}  // namespace berth::cli
