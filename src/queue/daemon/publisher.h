// Copies the queue's records into history. Until that has worked they stay marked in queue.db, so history may be
// locked, damaged or short of space without stopping the queue or losing a record, and a job costs no second sync.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "base/result.h"
#include "config/settings.h"
#include "history/store.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/store.h"
#include "queue/home.h"
#include "sys/host.h"

namespace berth::queue {

class Publisher {
 public:
  Publisher(const Home& home, const config::Settings& settings, Store& store, const Ledger& ledger)
      : home_(home), settings_(settings), store_(store), ledger_(ledger) {}

  // Says that a record has changed. It is published a second later, together with what else has changed by then.
  void note_change();
  // Publishes one batch if its time has come. Like publish_all(), it may be called only between commits.
  void publish_if_due();
  Result<> publish_all();
  [[nodiscard]] const std::string& warning() const { return warning_; }
  [[nodiscard]] Deadlines deadlines() const { return {publish_at_}; }

 private:
  // These return whether there is more to publish.
  Result<bool> publish_batch();
  Result<bool> copy_batch();

  const Home& home_;
  const config::Settings& settings_;
  Store& store_;
  const Ledger& ledger_;
  std::unique_ptr<history::Store> history_;
  ino_t history_inode_ = 0;
  bool behind_ = false;
  sys::Instant publish_at_;
  std::string warning_;
};

}  // namespace berth::queue
