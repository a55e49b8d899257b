#include "queue/daemon/publisher.h"

#include "sys/files.h"

namespace berth::queue {
namespace {

constexpr std::size_t kBatch = 2000;

ino_t inode_of(const std::string& path) {
  const auto status = sys::status_of(path);
  return status ? status->st_ino : 0;
}

}  // namespace

void Publisher::note_change() {
  if (!std::exchange(behind_, true)) publish_at_ = sys::deadline_in(Seconds(1));
}

void Publisher::publish_if_due() {
  if (behind_ && sys::steady_now() >= publish_at_) static_cast<void>(publish_batch());
}

Result<> Publisher::publish_all() {
  while (behind_) TRY(publish_batch());
  return {};
}

Result<bool> Publisher::publish_batch() {
  Result<bool> more = copy_batch();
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
  return more;
}

Result<bool> Publisher::copy_batch() {
  // The file may have been moved away or restored.
  if (!history_ || inode_of(home_.history_file()) != history_inode_) {
    history_.reset();
    history_ = TRY(home_.write_history(Millis(50)));
    history_inode_ = inode_of(home_.history_file());
  }
  std::vector<StoredTask> ended = TRY(store_.unpublished(kBatch));
  std::vector<Record> records;
  records.reserve(ended.size() + ledger_.running().size());
  for (StoredTask& task : ended) records.push_back(std::move(task.record));
  std::vector<StoredTask> requeued = TRY(store_.earlier_attempts());
  for (StoredTask& task : requeued) records.push_back(std::move(task.record));
  for (const auto& [id, task] : ledger_.running()) records.push_back(ledger_.row_for(task).record);
  TRY(history_->publish(ledger_.cluster(), records));
  // With a server, `sync` takes them there.
  if (settings_.database.empty()) TRY(history::Spool(home_.spool_folder()).forward_faults(*history_, true));
  for (const StoredTask& task : ended) store_.mark_published(task.id);
  if (!requeued.empty()) store_.drop_earlier_attempts();
  TRY(store_.commit());
  return ended.size() == kBatch;
}

}  // namespace berth::queue
