// Accounts for processes that use the cards outside the queue. Each stretch of one user on one card becomes a record in
// history, and counts towards that user's fair share.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "model/gpu.h"
#include "model/record.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/ledger.h"
#include "queue/daemon/store.h"

namespace berth::queue {

class OutsideUse {
 public:
  OutsideUse(Store& store, Ledger& ledger, const Clock& clock) : store_(store), ledger_(ledger), clock_(clock) {}

  // Takes in one poll of one card. Returns the stretches that are open on it.
  std::vector<Record> see(const Gpu& card, const std::vector<Outsider>& outsiders);
  // Ends the stretches that no call of see() has renewed since the last call of this.
  void end_unseen();
  void end_all();
  // Whether history should be brought up to date. It says so once for each change.
  bool take_change() { return std::exchange(has_changed_, false); }

  [[nodiscard]] bool has_any() const { return !open_.empty(); }
  // Their state is RUNNING.
  [[nodiscard]] std::vector<Record> open_records() const;
  // Of the stretches that this daemon remembers, those on the job's cards that were seen within moments of its end.
  [[nodiscard]] std::vector<Record> seen_as_it_ended(const Record& job) const;

 private:
  struct Stretch {
    Record record;
    uid_t uid = 0;
    Time last_seen;
    bool is_seen = true;
  };

  void end(Stretch stretch);

  Store& store_;
  Ledger& ledger_;
  const Clock& clock_;
  std::map<std::pair<std::string, std::string>, Stretch> open_;  // By the card's UUID and the user.
  std::deque<Stretch> recent_;
  bool has_changed_ = false;
};

// "bob (python, pid 4242), outside the queue, held up to 69G of GPU 0 (GPU-9192cec0)".
std::string describe_outside_use(const Record& use);

}  // namespace berth::queue
