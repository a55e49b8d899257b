// Getting what is learnt about a running job's cards into the store, in whatever order it arrives.
//
// The record that knows the outcome need not be the one that knows the cards: another host's `sync` can complete a
// provisional record from Slurm before the node has forwarded a better one, and the Epilog's record lacks what `sync`
// has learnt from the controller. The store's merge keeps the better of each.
#pragma once

#include <cstdint>

#include "base/result.h"
#include "history/spool.h"
#include "history/store.h"

namespace berth::engines::slurm {

// Asks the controller about the jobs that run on this machine and may lack cards. Returns how many records it settled.
Result<std::uint64_t> complete_cards_from_controller(history::Store& store, const history::Spool& spool);

}  // namespace berth::engines::slurm
