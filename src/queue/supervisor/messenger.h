// A messenger gives one notice, and ends. It is a process of its own, confined to no cards, so a notice that is slow or
// fails holds up neither a card nor the daemon. The daemon learns of its end when its link closes.
#pragma once

#include "base/result.h"
#include "queue/home.h"

namespace berth::queue {

Result<> run_errand(const Home& home);

}  // namespace berth::queue
