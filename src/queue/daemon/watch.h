#pragma once

#include "queue/daemon/state.h"

namespace berth::queue {

// Who is really on the cards: programs that no job started, jobs on cards that are not theirs, and jobs that take more
// than their share of one.

// Takes in a look at the cards that has just ended.
void note_use(State& state);

// Keeps the picture fresh while there are GPU jobs. True while a job that could start should wait for a look that is
// under way, which is five seconds at most.
bool keep_watch(State& state);

// Those that keep the card from being handed out.
std::vector<Outsider> outsiders_on(const State& state, const Gpu& card);

}  // namespace berth::queue
