// Tells the common frameworks how much of a card a job with --gpu-share has.
#pragma once

#include "base/text.h"
#include "queue/allocation.h"

namespace berth::queue {

// A variable that the user has set, or that the framework reads in place of one, is left as it is.
void tell_frameworks_of_share(const Allocation& allocation, Strings& environment);

}  // namespace berth::queue
