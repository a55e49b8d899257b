#include "sys/sqlite.h"

#include <cerrno>
#include <charconv>

#include <sqlite3.h>

namespace berth::sys {
namespace {

struct Binder {
  sqlite3_stmt* statement;
  int position;

  int operator()(std::monostate /*null*/) const { return ::sqlite3_bind_null(statement, position); }
  int operator()(std::int64_t number) const { return ::sqlite3_bind_int64(statement, position, number); }
  int operator()(std::string_view text) const {
    if (text.empty()) text = "";  // SQLite takes a null pointer for NULL, even with a length of zero.
    return ::sqlite3_bind_text64(statement, position, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return ::sqlite3_bind_blob64(statement, position, blob.bytes.data(), blob.bytes.size(), SQLITE_STATIC);
  }
};

}  // namespace

int Row::width() const { return ::sqlite3_column_count(statement_); }

std::int64_t Row::integer(int column) const { return ::sqlite3_column_int64(statement_, column); }

std::optional<std::int64_t> Row::nullable_integer(int column) const {
  if (::sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return integer(column);
}

std::string_view Row::bytes(int column) const {
  const auto* const data = static_cast<const char*>(::sqlite3_column_blob(statement_, column));
  if (data == nullptr) return {};
  return {data, static_cast<std::size_t>(::sqlite3_column_bytes(statement_, column))};
}

std::string_view Row::text(int column, Digits& digits) const {
  // The connection has no mutex, so this value needs no protection.
  sqlite3_value* const value = ::sqlite3_column_value(statement_, column);
  if (::sqlite3_value_type(value) == SQLITE_INTEGER)
    return {digits.begin(), std::to_chars(digits.begin(), digits.end(), ::sqlite3_value_int64(value)).ptr};
  const auto* const data = static_cast<const char*>(::sqlite3_value_blob(value));
  if (data == nullptr) return {};
  return {data, static_cast<std::size_t>(::sqlite3_value_bytes(value))};
}

void Database::Close::operator()(sqlite3* connection) const { ::sqlite3_close_v2(connection); }

void Database::Close::operator()(sqlite3_stmt* statement) const { ::sqlite3_finalize(statement); }

Result<Database> Database::open(const std::string& path, Access access, Millis patience) {
  const int flags = access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* connection = nullptr;
  const int status = ::sqlite3_open_v2(path.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.path_ = path;
  database.connection_.reset(connection);
  if (status != SQLITE_OK) return database.last_error();
  ::sqlite3_busy_timeout(connection, static_cast<int>(patience.count()));
  // Closing leaves the files as they are. A damaged database keeps the log that may hold its newest commits, and
  // users who may only read find the -wal and -shm files that they could not create.
  ::sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return database;
}

Result<std::size_t> Database::version(std::size_t newest) {
  const auto found = static_cast<std::size_t>(TRY(integer("PRAGMA user_version")).value_or(0));
  if (found <= newest) return found;
  return fail("{} has format version {}, and this berth reads up to version {}", path_, found, newest)
      .help("a newer berth wrote it; use that one");
}

Result<> Database::migrate(std::span<const char* const> migrations) {
  if (TRY(version(migrations.size())) == migrations.size()) return {};
  TRY(script("PRAGMA journal_mode = WAL"));
  TRY(transaction([&]() -> Result<> {
    const std::size_t from = TRY(version(migrations.size()));
    for (const char* const migration : migrations.subspan(from)) TRY(script(migration));
    return script(fmt::format("PRAGMA user_version = {}", migrations.size()).c_str());
  }));
  return script("PRAGMA wal_checkpoint");
}

Result<> Database::script(const char* sql) {
  if (::sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) return last_error();
  return {};
}

Result<> Database::run(const std::string& sql, const SqlValues& values, const RowHandler& each_row) {
  return run_while(sql, values, [&](const Row& row) {
    if (each_row) each_row(row);
    return true;
  });
}

Result<> Database::run_while(const std::string& sql, const SqlValues& values,
                             const std::function<bool(const Row&)>& each_row) {
  auto& cached = statements_[sql];
  if (!cached) {
    sqlite3_stmt* prepared = nullptr;
    if (::sqlite3_prepare_v3(connection_.get(), sql.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr) !=
        SQLITE_OK) {
      return last_error();
    }
    cached.reset(prepared);
  }
  sqlite3_stmt* const statement = cached.get();
  int position = 0;
  for (const SqlValue& value : values) {
    if (std::visit(Binder{.statement = statement, .position = ++position}, value) != SQLITE_OK) return last_error();
  }
  int status = ::sqlite3_step(statement);
  while (status == SQLITE_ROW && each_row(Row(statement))) status = ::sqlite3_step(statement);
  Result<> result;
  if (status != SQLITE_DONE && status != SQLITE_ROW) result = last_error();
  ::sqlite3_reset(statement);
  return result;
}

Result<std::optional<std::int64_t>> Database::integer(const std::string& sql, const SqlValues& values) {
  std::optional<std::int64_t> value;
  TRY(run(sql, values, [&](const Row& row) { value = row.nullable_integer(0); }));
  return value;
}

Result<> Database::transaction(const std::function<Result<>()>& body) {
  TRY(run("BEGIN IMMEDIATE"));
  Result<> result = body();
  if (result) result = run("COMMIT");
  if (!result) roll_back();
  return result;
}

void Database::roll_back() {
  if (::sqlite3_get_autocommit(connection_.get()) == 0) static_cast<void>(run("ROLLBACK"));
}

void Database::checkpoint_by_hand() {
  const auto note_pages = [](void* place, sqlite3* /*connection*/, const char* /*name*/, int pages) {
    *static_cast<int*>(place) = pages;
    return SQLITE_OK;
  };
  ::sqlite3_wal_hook(connection_.get(), note_pages, log_pages_.get());
}

std::int64_t Database::changed_rows() const { return ::sqlite3_changes(connection_.get()); }

std::int64_t Database::last_row_id() const { return ::sqlite3_last_insert_rowid(connection_.get()); }

Failure Database::damaged(std::string_view evidence) const {
  return Failure({.message = fmt::format("the database {} is damaged: {}", path_, evidence),
                  .help = "it was left as it is; restore a backup, salvage it with sqlite3's .recover, or move it and "
                          "its -wal file away to start afresh",
                  .code = EUCLEAN});
}

Failure Database::last_error() const {
  const int status = ::sqlite3_errcode(connection_.get());
  const int cause = status == SQLITE_IOERR || status == SQLITE_CANTOPEN ? ::sqlite3_system_errno(connection_.get()) : 0;
  const char* const text = ::sqlite3_errmsg(connection_.get());
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) return damaged(text);
  if (status == SQLITE_FULL || cause == ENOSPC) {
    return Failure({.message = fmt::format("cannot write {}: the disk is full (no space left on device)", path_),
                    .help = "free some space on it; nothing that was accepted before is lost",
                    .code = ENOSPC});
  }
  if (cause != 0) return os_error(cause, "use the database", path_);
  return Failure({.message = fmt::format("cannot use the database {}: {}", path_, text),
                  .code = status == SQLITE_BUSY ? EBUSY : 0});
}

}  // namespace berth::sys
