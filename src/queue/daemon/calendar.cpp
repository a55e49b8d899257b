#include "queue/daemon/calendar.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/hex.h"

namespace berth::queue {
namespace {

constexpr const char* kCalendarKey = "reservations";

}  // namespace

Result<> Calendar::load(Store& store) {
  stored_ = decode<Stored>(from_hex(TRY(store.setting(kCalendarKey)))).value_or(Stored());
  return {};
}

void Calendar::save(Store& store) const { store.set(kCalendarKey, to_hex(encode(stored_))); }

const AdvanceReservation& Calendar::add(AdvanceReservation reservation, Time now) {
  std::vector<AdvanceReservation>& all = stored_.reservations;
  all = current(now);
  reservation.id = ++stored_.last_id;
  const auto place = std::ranges::upper_bound(all, reservation.from, {}, &AdvanceReservation::from);
  return *all.insert(place, std::move(reservation));
}

void Calendar::remove(std::uint32_t id) {
  std::erase_if(stored_.reservations, [id](const AdvanceReservation& each) { return each.id == id; });
}

std::vector<AdvanceReservation> Calendar::current(Time now) const {
  std::vector<AdvanceReservation> found;
  std::ranges::copy_if(stored_.reservations, std::back_inserter(found),
                       [now](const AdvanceReservation& each) { return each.until > now; });
  return found;
}

std::vector<sched::Window> Calendar::windows(const sched::Node& node, Time now) const {
  std::vector<sched::Window> found;
  for (const AdvanceReservation& each : stored_.reservations) {
    if (each.until <= now) continue;
    sched::Window window{.id = each.id, .from = each.from, .until = each.until, .user = each.uid};
    for (std::size_t position = 0; position < node.cards.size(); ++position) {
      if (each.has(node.cards[position])) window.cards.push_back(position);
    }
    found.push_back(std::move(window));
  }
  return found;
}

const AdvanceReservation* Calendar::find(std::uint32_t id) const {
  const auto found = std::ranges::find(stored_.reservations, id, &AdvanceReservation::id);
  return found == stored_.reservations.end() ? nullptr : &*found;
}

}  // namespace berth::queue
