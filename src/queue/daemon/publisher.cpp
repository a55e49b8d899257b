#include "queue/daemon/publisher.h"

#include "sys/files.h"

namespace berth::queue {
namespace {

// A batch holds up the daemon's other work, for about 50 ms.
constexpr std::size_t kBatch = 1500;

}  // namespace

void Publisher::note_change() {
  if (!std::exchange(behind_, true)) publish_at_ = sys::deadline_in(Seconds(1));
}

void Publisher::publish_if_due() {
  if (behind_ && sys::steady_now() >= publish_at_) static_cast<void>(publish_batch());
}

Result<> Publisher::publish_batch() {
  const Result<bool> more = copy_batch();
  behind_ = more.value_or(true);
  warning_.clear();
  publish_at_ = {};
  if (!more) {
    warning_ = "history is behind: " + more.error().message;
    history_.reset();
    publish_at_ = sys::deadline_in(Seconds(5));
  } else if (*more) {
    publish_at_ = sys::steady_now();
  }
  TRY(more);
  return {};
}

Publisher::Stamps Publisher::take_stamps() const {
  const std::string path = home_.history_file();
  Stamps stamps{
      .database = sys::stamp_of(path), .log = sys::stamp_of(path + "-wal"), .index = sys::stamp_of(path + "-shm")};
  if (stamps.index) stamps.index->modified = 0;  // Readers write to it too.
  return stamps;
}

bool Publisher::history_has_been_swapped() const {
  if (was_swapped_ || !stamps_.database) return was_swapped_;
  // Other commands of berth's write to the file, but none makes it shorter.
  const std::optional<sys::FileStamp> now = sys::stamp_of(home_.history_file());
  return !now || now->identity != stamps_.database->identity || now->size < stamps_.database->size;
}

void Publisher::accept_swapped_history() {
  was_swapped_ = false;
  history_.reset();
  stamps_ = {};
  note_change();  // The new file lacks the running tasks.
}

Result<bool> Publisher::copy_batch() {
  // SQLite would go on writing to a file that has no name, or trust its cache of one that has been written over.
  if (!history_ || take_stamps() != stamps_) {
    was_swapped_ = history_has_been_swapped();
    history_.reset();
    history_ = TRY(home_.write_history(Millis(50)));
    stamps_ = take_stamps();
  }
  std::vector<StoredTask> ended = TRY(store_.unpublished(kBatch));
  std::vector<Record> records;
  records.reserve(ended.size() + ledger_.running().size());
  for (StoredTask& task : ended) records.push_back(std::move(task.record));
  std::vector<StoredTask> requeued = TRY(store_.earlier_attempts());
  for (StoredTask& task : requeued) records.push_back(std::move(task.record));
  for (const auto& [id, task] : ledger_.running()) records.push_back(ledger_.row_for(task).record);
  append(records, outside_.open_records());
  TRY(history_->publish(ledger_.cluster(), records));
  // With a server, `sync` takes them there.
  if (settings_.database.empty()) TRY(history::Spool(home_.spool_folder()).forward_faults(*history_, true));
  const Stamps before = std::exchange(stamps_, take_stamps());
  if (!before.database || !stamps_.database || before.database->identity != stamps_.database->identity) {
    was_swapped_ = true;
    return fail("{} was deleted or replaced while it was being written", home_.history_file());
  }
  for (const StoredTask& task : ended) store_.mark_published(task.id);
  if (!requeued.empty()) store_.drop_earlier_attempts();
  TRY(store_.commit());
  return store_.has_unpublished();
}

}  // namespace berth::queue
