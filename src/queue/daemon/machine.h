// What the dispatcher needs to know of the machine's cards. The daemon passes a LocalMachine, and tests pass a fake.
#pragma once

#include <string>

#include "base/interface.h"
#include "base/time.h"
#include "model/gpu.h"
#include "model/grant.h"
#include "sched/fit.h"
#include "sys/host.h"

namespace berth::queue {

class Machine : public Interface {
 public:
  [[nodiscard]] virtual const sched::Node& node() const = 0;
  // Whether another queue, or a program that no job started, is on the card.
  [[nodiscard]] virtual bool is_taken_by_others(const Gpu& card) const = 0;
  // Takes the card for a task. `is_joining` says that the task will share it with others of this queue, which have
  // taken it already. Returns false if another queue has the card, which is then taken by others.
  virtual bool acquire(const Gpu& card, bool is_joining) = 0;

  // Asks for a poll of the cards. It may be put off, if there has only just been one.
  virtual void poll() = 0;
  [[nodiscard]] virtual bool has_polled_since(sys::Instant instant) const = 0;
  // In words, the hardware fault for which one of the cards is drained. Empty if none is.
  [[nodiscard]] virtual std::string hardware_fault_on(const Grant& grant) const = 0;
  // In words, a memory error since then that has ended a program but left its card in service. Empty if there was none.
  [[nodiscard]] virtual std::string contained_fault_on(const Grant& grant, Time since) const = 0;
};

}  // namespace berth::queue
