// What `berth setup sge` writes.
#pragma once

#include "setup/target.h"

namespace berth::engines::sge {

setup::Target setup_target();

}  // namespace berth::engines::sge
