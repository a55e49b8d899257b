// Adding an engine's and the kernel's logs to history, with what the options of `history import` say of their origin.
#pragma once

#include <vector>

#include "base/options.h"
#include "base/result.h"
#include "engines/entry.h"
#include "formats/kernel_log.h"
#include "history/intake.h"
#include "importers/kernel_log.h"

namespace berth::cli {

engines::LogSource source_of_engine_log(const Arguments& arguments);

Result<importers::KernelLogOrigin> origin_of_kernel_log(const Arguments& arguments);
// It adds all of the faults or none.
Result<> import_kernel_log(std::vector<formats::LoggedFault> lines, const importers::KernelLogOrigin& origin,
                           history::Intake& intake);

}  // namespace berth::cli
