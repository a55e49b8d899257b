// `berth history sync`.
#pragma once

#include "engines/history.h"

namespace berth::sync {

struct SyncOptions {
  bool whole_cluster = false;  // Complete other nodes' records too.
  Time since;                  // Older ones are no longer asked about.
  bool looks_at_cards = false;
};

struct SyncReport {
  std::uint64_t forwarded = 0;
  std::uint64_t completed = 0;
  std::vector<Error> troubles;  // It went on in spite of these.
};

// A file is deleted only after its record is committed, and adding a record again changes nothing. So each arrives
// exactly once, whenever this is killed.
Result<SyncReport> sync_history(const queue::Home& home, const SyncOptions& options);

}  // namespace berth::sync
