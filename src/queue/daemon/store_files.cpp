#include "queue/daemon/store_files.h"

namespace berth::queue {

StoreFiles::StoreFiles(const std::string& database)
    : database_{.path = database, .stamp = sys::stamp_of(database)},
      log_{.path = database + "-wal", .stamp = sys::stamp_of(database + "-wal")} {}

bool StoreFiles::check(bool is_in_transaction) {
  if (database_.path.empty()) return true;
  if (sys::stamp_of(database_.path) != database_.stamp) changed_.insert(database_.path);
  const std::optional<sys::FileStamp> log = sys::stamp_of(log_.path);
  const bool has_only_grown =
      log && log_.stamp && log->identity == log_.stamp->identity && log->size >= log_.stamp->size;
  if (is_in_transaction ? !has_only_grown : log != log_.stamp) changed_.insert(log_.path);
  return changed_.empty();
}

void StoreFiles::note_written(File& file) {
  if (file.path.empty()) return;
  const std::optional<sys::FileStamp> stamp = sys::stamp_of(file.path);
  if (stamp && file.stamp && stamp->identity == file.stamp->identity) {
    file.stamp = stamp;
  } else {
    changed_.insert(file.path);
  }
}

}  // namespace berth::queue
