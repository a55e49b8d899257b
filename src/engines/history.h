// The history that a home is set to use: its own SQLite file, or PostgreSQL.
#pragma once

#include <memory>

#include "base/result.h"
#include "history/spool.h"
#include "history/store.h"
#include "queue/home.h"

namespace berth::engines {

// The store for reading also shows the records that this host has not forwarded yet.
Result<std::unique_ptr<history::Store>> history_to_read(const queue::Home& home);
Result<std::unique_ptr<history::Store>> history_to_change(const queue::Home& home);

}  // namespace berth::engines
