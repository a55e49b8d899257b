// What `berth check` and `berth doctor` read of this host's Grid Engine.
#pragma once

#include "engines/entry.h"

namespace berth::engines::sge {

Diagnosis diagnosis();

}  // namespace berth::engines::sge
