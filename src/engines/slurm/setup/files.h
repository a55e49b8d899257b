// What `berth setup slurm` writes.
#pragma once

#include "setup/target.h"

namespace berth::engines::slurm {

setup::Target setup_target();

}  // namespace berth::engines::slurm
