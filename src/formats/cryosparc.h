// cryoSPARC's description of a cluster lane.
#pragma once

#include <vector>

#include "base/result.h"
#include "formats/setting.h"
#include "formats/source.h"

namespace berth::formats {

// The text values of cluster_info.json. The error's code is the offset of a syntax error.
Result<std::vector<Setting>> read_cluster_info(const Source& source);

// Each `script_tpl` in a job's log or in JSON, with its escapes undone.
std::vector<Excerpt> embedded_templates(const Source& source);

}  // namespace berth::formats
