// The machine that the daemon runs on, as its cards and its two monitors see it.
#pragma once

#include <string>

#include "base/time.h"
#include "model/gpu.h"
#include "model/grant.h"
#include "queue/daemon/cards.h"
#include "queue/daemon/health_monitor.h"
#include "queue/daemon/machine.h"
#include "queue/daemon/use_monitor.h"
#include "sched/fit.h"
#include "sys/host.h"

namespace berth::queue {

class LocalMachine final : public Machine {
 public:
  LocalMachine(Cards& cards, const HealthMonitor& health, UseMonitor& use)
      : cards_(cards), health_(health), use_(use) {}

  [[nodiscard]] const sched::Node& node() const override { return cards_.node(); }
  [[nodiscard]] bool is_taken_by_others(const Gpu& card) const override;
  bool acquire(const Gpu& card, bool is_joining) override;
  void poll() override { cards_.poll(); }
  [[nodiscard]] bool has_polled_since(sys::Instant instant) const override;
  [[nodiscard]] std::string hardware_fault_on(const Grant& grant) const override;
  [[nodiscard]] std::string contained_fault_on(const Grant& grant, Time since) const override;

 private:
  Cards& cards_;
  const HealthMonitor& health_;
  UseMonitor& use_;
};

}  // namespace berth::queue
