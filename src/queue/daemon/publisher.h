// Copies the queue's records into history. Until that has worked they stay marked in queue.db, so history may be
// locked, damaged or short of space without stopping the queue or losing a record, and a job costs no second sync.
#pragma once

#include <memory>
#include <string>

#include "queue/daemon/ledger.h"
#include "sys/event_loop.h"

namespace berth::queue {

class Publisher {
 public:
  Publisher(sys::EventLoop& loop, const Home& home, const config::Settings& settings, Store& store,
            const Ledger& ledger)
      : loop_(loop), home_(home), settings_(settings), store_(store), ledger_(ledger) {}

  // There is something new, which can wait a moment for company.
  void note_change();
  // Publishes one batch if its time has come. Like publish_all, only between commits.
  void publish_if_due();
  Result<> publish_all();
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  // Whether there is more.
  Result<bool> publish_batch();
  Result<bool> copy_batch();
  void wake_in(Millis delay);

  sys::EventLoop& loop_;
  const Home& home_;
  const config::Settings& settings_;
  Store& store_;
  const Ledger& ledger_;
  std::unique_ptr<history::Store> history_;
  ino_t history_inode_ = 0;
  bool behind_ = false;
  sys::EventLoop::Watch timer_;
  std::string warning_;
};

}  // namespace berth::queue
