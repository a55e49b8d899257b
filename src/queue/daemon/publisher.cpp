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

void Publisher::wake_in(Millis delay) {
  timer_ = loop_.after(delay, [] {});
}

void Publisher::note_change() {
  if (!std::exchange(behind_, true)) wake_in(Seconds(1));
}

void Publisher::publish_if_due() {
  if (behind_ && !timer_.active()) static_cast<void>(publish_batch());
}

Result<> Publisher::publish_all() {
  while (behind_) TRY(publish_batch());
  return {};
}

Result<bool> Publisher::publish_batch() {
  Result<bool> more = copy_batch();
  warning_ = more ? "" : "history is behind: " + more.error().message;
  if (!more) history_.reset();
  behind_ = more.value_or(true);
  behind_ ? wake_in(more ? Seconds(0) : Seconds(5)) : timer_.cancel();
  return more;
}

Result<bool> Publisher::copy_batch() {
  // The file may have been moved away or restored.
  if (!history_ || inode_of(home_.history_file()) != history_inode_) {
    history_.reset();
    history_ = TRY(home_.write_history(Millis(50)));
    history_inode_ = inode_of(home_.history_file());
  }
  std::vector<Task> ended = TRY(store_.unpublished(kBatch));
  std::vector<Record> records;
  records.reserve(ended.size() + ledger_.running().size());
  for (Task& task : ended) records.push_back(std::move(task.record));
  std::vector<Task> requeued = TRY(store_.earlier_attempts());
  for (Task& task : requeued) records.push_back(std::move(task.record));
  for (const auto& [id, task] : ledger_.running()) records.push_back(task.record);
  TRY(history_->publish(ledger_.cluster(), records));
  // With a server, `sync` takes them there.
  if (settings_.database.empty()) TRY(history::Spool(home_.spool_folder()).forward_faults(*history_, true));
  for (const Task& task : ended) store_.mark_published(task.id);
  if (!requeued.empty()) store_.drop_earlier_attempts();
  TRY(store_.commit());
  return ended.size() == kBatch;
}

}  // namespace berth::queue
