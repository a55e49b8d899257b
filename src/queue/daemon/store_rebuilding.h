// Makes queue.db again, after it or its log has been deleted, emptied or replaced under the daemon.
//
// What is live is written from the ledger, which is the truth. The jobs' commands and the ended tasks are only in the
// store, so they are read through its old connection. That still has all of a file that was deleted or renamed over. Of
// a file that was written over in place it has only what is in its cache and its log, and the rest is lost.
#pragma once

#include <string>

#include "base/result.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/store.h"
#include "queue/home.h"

namespace berth::queue {

// Returns a few words on what was kept and lost. If it fails, the store is as it was.
Result<std::string> rebuild_store(const Home& home, Store& store, Ledger& ledger);

}  // namespace berth::queue
