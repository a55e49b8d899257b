// Cards that the administrator keeps for one user, or for maintenance.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.h"
#include "base/text.h"
#include "base/time.h"
#include "model/gpu.h"

namespace berth {

struct ReservationRequest {
  Time from;
  Seconds length{};
  std::optional<std::uint32_t> gpus;  // Without this or `uuids`, it is for all the cards of the type.
  std::string gpu_type;
  Strings uuids;
  std::string user;  // Empty for maintenance.
  std::string reason;
  BERTH_FIELDS(from, length, gpus, gpu_type, uuids, user, reason)
};

struct AdvanceReservation {
  std::uint32_t id = 0;
  Time from;
  Time until;
  std::vector<Gpu> cards;
  std::string user;  // Empty for maintenance.
  std::string reason;
  std::optional<std::uint32_t> uid;
  std::uint64_t token = 0;  // Of the call that made it, by which a repeat is known.
  BERTH_FIELDS(id, from, until, cards, user, reason, uid, token)

  [[nodiscard]] bool has(const Gpu& card) const;
};

// "reserved for alice from 2026-03-02 09:00:00 until 2026-03-03 09:00:00 (reservation 3: the deadline)". Once it has
// begun, the start is left out.
std::string describe(const AdvanceReservation& reservation, Time now);

}  // namespace berth
