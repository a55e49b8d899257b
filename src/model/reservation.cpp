#include "model/reservation.h"

#include <algorithm>

namespace berth {

bool AdvanceReservation::has(const Gpu& card) const {
  return std::ranges::any_of(cards, [&](const Gpu& own) { return overlaps(own, card); });
}

std::string describe(const AdvanceReservation& reservation, Time now) {
  return fmt::format(
      "reserved for {}{} until {} (reservation {}{})", reservation.user.empty() ? "maintenance" : reservation.user,
      reservation.from > now ? " from " + format_local(reservation.from) : "", format_local(reservation.until),
      reservation.id, reservation.reason.empty() ? "" : ": " + reservation.reason);
}

}  // namespace berth
