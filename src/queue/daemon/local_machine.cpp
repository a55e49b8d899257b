#include "queue/daemon/local_machine.h"

#include "health/drains.h"

namespace berth::queue {

bool LocalMachine::is_taken_by_others(const Gpu& card) const {
  return cards_.is_away(card) || !use_.outsiders_on(card).empty();
}

bool LocalMachine::acquire(const Gpu& card, bool is_joining) {
  if (!is_joining && !cards_.lock(card)) return false;
  use_.note_given_out(card);
  return true;
}

bool LocalMachine::has_polled_since(sys::Instant instant) const {
  return cards_.are_simulated() || cards_.last_poll_began() >= instant;
}

std::string LocalMachine::hardware_fault_on(const Grant& grant) const {
  if (health_.drains().empty()) return "";
  return health::fault_among(health_.drains(), grant.gpus());
}

std::string LocalMachine::contained_fault_on(const Grant& grant, Time since) const {
  return health_.contained_fault_among(grant.gpus(), since);
}

}  // namespace berth::queue
