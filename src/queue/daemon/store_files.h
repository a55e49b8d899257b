// Notices when anyone but the daemon deletes, replaces or writes to queue.db or its write-ahead log.
//
// SQLite would not: it goes on writing to a file that has no name, and trusts its cache of a file that it has locked.
// So each file's identity, size and time are noted after each of the daemon's own writes.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "sys/file_identity.h"

namespace berth::queue {

class StoreFiles {
 public:
  // For a store without files.
  StoreFiles() = default;
  explicit StoreFiles(const std::string& database);

  // Returns true if both are as the daemon left them. In a transaction SQLite may write to the log at any time.
  bool check(bool is_in_transaction);
  // These take the file's new size and time for the daemon's own doing.
  void note_log_written() { note_written(log_); }
  void note_database_written() { note_written(database_); }
  // A file stays here once it has been found changed.
  [[nodiscard]] const std::set<std::string>& changed() const { return changed_; }

 private:
  struct File {
    std::string path;
    std::optional<sys::FileStamp> stamp;
  };

  void note_written(File& file);

  File database_;
  File log_;
  std::set<std::string> changed_;
};

}  // namespace berth::queue
