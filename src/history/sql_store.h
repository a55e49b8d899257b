#pragma once

#include <memory>

#include "base/text.h"
#include "history/connection.h"
#include "history/store.h"

namespace berth::history {

// The database must have the newest version of the schema. The fields of its `missing_columns` read as unknown, and
// are left out, with a warning, of what is written.
std::unique_ptr<Store> store_in(std::unique_ptr<Connection> connection, const Strings& missing_columns);

}  // namespace berth::history
