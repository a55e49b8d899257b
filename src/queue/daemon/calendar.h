// The administrator's reservations. They are kept in queue.db, and so are part of the same commits as the jobs.
#pragma once

#include <cstdint>
#include <vector>

#include "base/codec.h"
#include "base/result.h"
#include "base/time.h"
#include "model/reservation.h"
#include "queue/daemon/store.h"
#include "sched/fit.h"
#include "sched/situation.h"

namespace berth::queue {

class Calendar {
 public:
  Result<> load(Store& store);
  void save(Store& store) const;

  // Gives the reservation its id, and forgets those that are over.
  const AdvanceReservation& add(AdvanceReservation reservation, Time now);
  void remove(std::uint32_t id);

  // Those that are not over, the earliest first.
  [[nodiscard]] std::vector<AdvanceReservation> current(Time now) const;
  // The same, for the scheduler.
  [[nodiscard]] std::vector<sched::Window> windows(const sched::Node& node, Time now) const;
  // Null if there is none with that id.
  [[nodiscard]] const AdvanceReservation* find(std::uint32_t id) const;
  [[nodiscard]] std::uint32_t last_id() const { return stored_.last_id; }

 private:
  struct Stored {
    std::uint32_t last_id = 0;
    std::vector<AdvanceReservation> reservations;
    BERTH_FIELDS(last_id, reservations)
  };

  Stored stored_;
};

}  // namespace berth::queue
