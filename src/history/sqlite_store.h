#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "history/store.h"
#include "sys/sqlite.h"

namespace berth::history {

// For writing, it is created or brought up to date. For reading, a file that is not there is an empty history.
// The file is in WAL mode, so that no reader holds up the queue.
Result<std::unique_ptr<Store>> open_sqlite_store(const std::string& path, sys::Database::Access access,
                                                 Millis patience);

}  // namespace berth::history
