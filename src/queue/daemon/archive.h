// The jobs that are over, and whose commands are kept for `show`, `rerun` and `scontrol requeue`. A job leaves when
// keep_commands has passed, or sooner if its owner needs the room. Only each user's totals are in memory.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "base/result.h"
#include "base/size.h"
#include "base/time.h"
#include "config/settings.h"
#include "model/job.h"
#include "queue/daemon/clock.h"
#include "queue/daemon/job.h"
#include "queue/daemon/store.h"

namespace berth::queue {

class Archive {
 public:
  Archive(Store& store, const config::Settings& settings, const Clock& clock)
      : store_(store), settings_(settings), clock_(clock) {}

  Result<> load();

  // Takes over a job that has just ended.
  void keep(const Job& job);
  // Nothing if the job is not kept.
  Result<std::optional<Job>> find(JobNumber number);
  // Gives a job that find() returned back to the live ones, as it now is.
  void revive(const Job& job);
  void forget(JobNumber number);

  // Says how much the user's live jobs take, which comes out of the same room.
  void set_live_size(uid_t user, Bytes size);
  // Drops a slice of the jobs that must go.
  void trim();
  // When trim() next has something to do.
  [[nodiscard]] std::optional<Time> next_trim() const;

 private:
  struct Shelf {
    Bytes size = 0;
    Bytes live_size = 0;
    std::optional<Time> trim_at;  // No job expires before this. It is nothing if the user has none.
  };

  [[nodiscard]] bool is_overfull(const Shelf& shelf) const {
    return shelf.size > 0 && shelf.size + shelf.live_size > settings_.room_per_user;
  }
  Result<> trim(uid_t user, Shelf& shelf);

  Store& store_;
  const config::Settings& settings_;
  const Clock& clock_;
  std::map<uid_t, Shelf> shelves_;
};

}  // namespace berth::queue
