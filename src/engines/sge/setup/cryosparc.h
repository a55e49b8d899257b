#pragma once

#include "base/result.h"
#include "setup/cryosparc.h"

namespace berth::engines::sge {

// The lane uses the complexes of the cell that this host belongs to, or else those that `berth setup sge` would make.
Result<setup::LaneTemplates> lane_templates(const setup::LaneRequest& request);

}  // namespace berth::engines::sge
