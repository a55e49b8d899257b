#pragma once

#include <vector>

#include "formats/setting.h"
#include "formats/source.h"

namespace berth::formats::slurm {

// What `scontrol show node` and `scontrol show partition` print, one entry for each.
std::vector<Entry> read_listing(const Source& source);

}  // namespace berth::formats::slurm
