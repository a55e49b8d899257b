// The part of the store that holds notices, from the commit of their event until a messenger has them.
#include "base/codec.h"
#include "queue/daemon/store.h"
#include "sys/sqlite.h"

namespace berth::queue {

void Store::add_notice(uid_t user, const Notice& notice) {
  may_have_notices_ = true;
  write("INSERT INTO notices VALUES (NULL, ?, ?, ?)",
        {std::int64_t{user}, notice.job.number, sys::Blob{encode(notice)}});
}

void Store::drop_notice(std::int64_t id) { write("DELETE FROM notices WHERE id = ?", {id}); }

Result<std::vector<uid_t>> Store::users_with_notices() {
  std::vector<uid_t> users;
  while (may_have_notices_) {
    const std::optional<std::int64_t> next = TRY(database_.integer(
        "SELECT min(uid) FROM notices WHERE uid > ?", {users.empty() ? std::int64_t{-1} : std::int64_t{users.back()}}));
    if (!next) break;
    users.push_back(static_cast<uid_t>(*next));
  }
  may_have_notices_ = !users.empty();
  return users;
}

Result<std::vector<Store::StoredNotice>> Store::notices_of(uid_t user, std::int64_t most) {
  std::vector<StoredNotice> found;
  TRY(database_.run(
      "SELECT id, body FROM notices WHERE uid = ? ORDER BY id LIMIT ?", {std::int64_t{user}, most},
      [&](const sys::Row& row) { found.push_back({.id = row.integer(0), .notice = decode<Notice>(row.bytes(1))}); }));
  return found;
}

Result<bool> Store::has_notices(JobNumber job) {
  if (!may_have_notices_) return false;
  return TRY(database_.integer("SELECT 1 FROM notices WHERE job = ? LIMIT 1", {job})).has_value();
}

}  // namespace berth::queue
