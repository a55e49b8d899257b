// A SLUID, such as s889MAVFE3YB00, is Slurm's name for one run of a job. A job that is requeued gets a new one.
#pragma once

#include <string_view>

namespace berth::formats::slurm {

bool is_sluid(std::string_view text);

}  // namespace berth::formats::slurm
