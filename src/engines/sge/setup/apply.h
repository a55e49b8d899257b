// Putting berth's hooks into a cell, and taking them out. `folder` is the one that `berth setup sge` wrote.
#pragma once

#include <string>

#include "base/result.h"
#include "engines/sge/setup/wanted.h"

namespace berth::engines::sge {

// Both say on standard output what they change, and can be repeated.
Result<> apply_to_cell(const std::string& folder, const Wanted& wanted, bool dry_run);
Result<> remove_from_cell(const std::string& folder, bool dry_run);

}  // namespace berth::engines::sge
