// The daemon's view of the machine: which cards there are, and which of them it holds the host-wide lock for.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/settings.h"
#include "gpu/inventory.h"
#include "gpu/probe.h"
#include "health/drains.h"
#include "model/gpu.h"
#include "model/gpu_use.h"
#include "model/wiring.h"
#include "queue/home.h"
#include "sched/fit.h"
#include "sys/event_loop.h"
#include "sys/fd.h"
#include "sys/host.h"

namespace berth::queue {

using Uuids = std::set<std::string>;

// Blocks for as long as the probe takes. `simulate` is a value of BERTH_SIMULATE, or empty.
Result<gpu::Inventory> discover_cards(const Home& home, const config::Settings& settings, const std::string& simulate);

class Cards {
 public:
  Cards(sys::EventLoop& loop, const Home& home, const config::Settings& settings)
      : loop_(loop), home_(home), settings_(settings) {}

  Result<> discover(const std::string& simulate);
  // Polls real cards in the background. It does nothing if a poll has only just ended, so that polling takes a tenth of
  // the time at most.
  void poll();
  [[nodiscard]] bool is_polling() const { return probe_ && !probe_->done(); }

  [[nodiscard]] const sched::Node& node() const { return node_; }
  // The cards as the last poll found them, before drains were applied.
  [[nodiscard]] const std::vector<Gpu>& as_found() const { return found_; }
  void set_drains(health::Drains drains);
  [[nodiscard]] sys::Instant last_poll_began() const { return last_poll_began_; }
  // How many polls have ended, and how long ago the last one did.
  [[nodiscard]] std::uint64_t poll_count() const { return poll_count_; }
  [[nodiscard]] Millis age() const { return std::chrono::floor<Millis>(sys::steady_now() - last_poll_ended_); }
  [[nodiscard]] const std::map<std::string, GpuUse>& use() const { return use_; }
  [[nodiscard]] const Wirings& wirings() const { return wirings_; }
  [[nodiscard]] gpu::Discovery discovery() const { return discovery_; }
  [[nodiscard]] bool are_simulated() const { return discovery_ == gpu::Discovery::kSimulated; }
  [[nodiscard]] const std::string& warning() const { return warning_; }

  // Returns false if another queue has the card, which is then away until that queue lets go.
  bool lock(const Gpu& card);
  // The descriptor of the card's lock, or -1 while a job that an earlier daemon started holds it.
  [[nodiscard]] int lock_of(const Gpu& card) const {
    return locks_.contains(card.uuid) ? locks_.at(card.uuid).get() : -1;
  }
  [[nodiscard]] bool is_away(const Gpu& card) const { return away_.contains(card.uuid); }
  // Lets go of the cards that are not in use and that another queue waits for, and keeps off them for a moment.
  void yield_unused(const Uuids& in_use);
  void unlock_all_but(const Uuids& in_use);
  // The user whose queue has a card that this one does not hold.
  std::optional<uid_t> other_holder(const Gpu& card);

 private:
  struct Away {
    std::optional<uid_t> holder;
    sys::Fd released;
    sys::EventLoop::Watch watch;
  };

  void adopt(gpu::Inventory inventory);
  void advance_probe();
  void keep_off(const std::string& uuid);

  sys::EventLoop& loop_;
  const Home& home_;
  const config::Settings& settings_;
  sched::Node node_;
  std::vector<Gpu> found_;
  health::Drains drains_;
  sys::Instant last_poll_began_;
  std::map<std::string, GpuUse> use_;
  Wirings wirings_;
  std::uint64_t poll_count_ = 0;
  sys::Instant last_poll_ended_;
  gpu::Discovery discovery_ = gpu::Discovery::kProcfs;
  std::string warning_;
  std::map<std::string, sys::Fd> locks_;
  std::map<std::string, Away> away_;
  std::optional<gpu::Probe> probe_;
  sys::Instant probe_began_;
  sys::Instant next_probe_;
  sys::EventLoop::Watch probe_output_;
  sys::EventLoop::Watch probe_deadline_;
  sys::EventLoop::Watch second_poll_;
};

}  // namespace berth::queue
