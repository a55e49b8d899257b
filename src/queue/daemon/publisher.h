// Copies the queue's records into history. Until that has worked they stay marked in queue.db, so history may be
// locked, damaged or short of space without stopping the queue or losing a record, and a job costs no second sync.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/result.h"
#include "config/settings.h"
#include "history/store.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/outside_use.h"
#include "queue/daemon/store.h"
#include "queue/home.h"
#include "sys/file_identity.h"
#include "sys/host.h"

namespace berth::queue {

class Publisher {
 public:
  Publisher(const Home& home, const config::Settings& settings, Store& store, const Ledger& ledger,
            const OutsideUse& outside)
      : home_(home), settings_(settings), store_(store), ledger_(ledger), outside_(outside) {}

  // Says that a record has changed. It is published a second later, together with what else has changed by then.
  void note_change();
  // These publish one batch, and may be called only between commits. The first does so only if its time has come.
  void publish_if_due();
  Result<> publish_batch();
  [[nodiscard]] bool is_behind() const { return behind_; }

  // Whether history.db has been deleted, emptied or replaced since records were last put in it.
  [[nodiscard]] bool history_has_been_swapped() const;
  void accept_swapped_history();

  [[nodiscard]] const std::string& warning() const { return warning_; }
  [[nodiscard]] Deadlines deadlines() const { return {publish_at_}; }

 private:
  // What is known of history's files after the last batch.
  struct Stamps {
    std::optional<sys::FileStamp> database;
    std::optional<sys::FileStamp> log;
    std::optional<sys::FileStamp> index;
    bool operator==(const Stamps&) const = default;
  };

  [[nodiscard]] Stamps take_stamps() const;
  // Returns whether there is more to publish.
  Result<bool> copy_batch();

  const Home& home_;
  const config::Settings& settings_;
  Store& store_;
  const Ledger& ledger_;
  const OutsideUse& outside_;
  std::unique_ptr<history::Store> history_;
  Stamps stamps_;
  bool was_swapped_ = false;
  bool behind_ = false;
  sys::Instant publish_at_;
  std::string warning_;
};

}  // namespace berth::queue
