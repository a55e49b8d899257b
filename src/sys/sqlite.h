// SQLite with owners, cached statements and errors that name the file and the cause.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/result.h"
#include "base/time.h"

struct sqlite3;
struct sqlite3_stmt;

namespace berth::sys {

struct Blob {
  std::string_view bytes;
};
// The default is NULL. Text is not copied, and must outlive the call.
using SqlValue = std::variant<std::monostate, std::int64_t, std::string_view, Blob>;
using SqlValues = std::vector<SqlValue>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  [[nodiscard]] int width() const;
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::optional<std::int64_t> nullable_integer(int column) const;
  // Text or a blob, valid until the next row. Empty for NULL.
  [[nodiscard]] std::string_view bytes(int column) const;
  // The same, but it writes an integer into `digits`, which is quicker than having SQLite convert it.
  using Digits = std::array<char, 20>;
  [[nodiscard]] std::string_view text(int column, Digits& digits) const;

 private:
  sqlite3_stmt* statement_;
};

class Database {
 public:
  enum class Access : std::uint8_t { kRead, kWrite };
  using RowHandler = std::function<void(const Row&)>;

  // Waits up to `patience` whenever another process holds a lock. An error's code is EUCLEAN for a damaged file,
  // ENOSPC for a full disk and EBUSY for a lock.
  static Result<Database> open(const std::string& path, Access access, Millis patience);

  // The schema's version: 0 for a new database. Refuses one above `newest`.
  Result<std::size_t> version(std::size_t newest);
  // Brings the schema up to date. migrations[n] leads from version n to version n + 1.
  Result<> migrate(std::span<const char* const> migrations);

  // Any number of statements, without parameters.
  Result<> script(const char* sql);
  Result<> run(const std::string& sql, const SqlValues& values = {}, const RowHandler& each_row = {});
  // The same as run(), but it stops once the handler returns false.
  Result<> run_while(const std::string& sql, const SqlValues& values, const std::function<bool(const Row&)>& each_row);
  // The first column of the last row; nothing if there is no row or it is NULL.
  Result<std::optional<std::int64_t>> integer(const std::string& sql, const SqlValues& values = {});
  // Commits if `body` succeeds, and rolls back otherwise.
  Result<> transaction(const std::function<Result<>()>& body);
  void roll_back();
  // Turns SQLite's own checkpoints off. log_pages() then says how long the write-ahead log was at the last commit.
  void checkpoint_by_hand();
  [[nodiscard]] int log_pages() const { return *log_pages_; }

  [[nodiscard]] std::int64_t changed_rows() const;
  [[nodiscard]] std::int64_t last_row_id() const;
  [[nodiscard]] Failure damaged(std::string_view evidence) const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  Database() = default;
  [[nodiscard]] Failure last_error() const;

  std::string path_;
  std::unique_ptr<int> log_pages_ = std::make_unique<int>();  // SQLite points to it.
  std::unique_ptr<sqlite3, Close> connection_;
  std::unordered_map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace berth::sys
