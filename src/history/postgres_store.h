#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "history/store.h"

namespace berth::history {

// `address` is one of libpq's connection strings. For writing, the tables are made or brought up to date, if need be
// and if the role may.
Result<std::unique_ptr<Store>> open_postgres_store(const std::string& address, bool writing);

// Makes the tables in an empty database.
std::string postgres_schema();

}  // namespace berth::history
