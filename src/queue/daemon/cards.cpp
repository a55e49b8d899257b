#include "queue/daemon/cards.h"

#include <algorithm>

#include "gpu/card_lock.h"
#include "gpu/machine.h"
#include "gpu/simulated.h"

namespace berth::queue {
namespace {

// Long enough for another queue's daemon to wake and take a card.
constexpr Millis kCourtesy{50};

}  // namespace

Result<gpu::Inventory> discover_cards(const Home& home, const config::Settings& settings, const std::string& simulate) {
  if (!simulate.empty()) return gpu::simulated_inventory(simulate, home.folder(), sys::host_name());
  return gpu::survey(gpu::ask_nvml(settings.probe_timeout), sys::host_name());
}

Result<> Cards::discover(const std::string& simulate) {
  node_.cpus = settings_.cpus.value_or(sys::cpu_count());
  node_.memory = settings_.memory.value_or(sys::memory_size());
  probe_began_ = sys::steady_now();
  adopt(TRY(discover_cards(home_, settings_, simulate)));
  return {};
}

void Cards::adopt(gpu::Inventory inventory) {
  // A card that NVML can no longer describe is still as large as it was.
  for (Gpu& card : inventory.cards) {
    for (const Gpu& before : node_.cards) {
      if (card.memory || card.uuid.empty() || before.uuid != card.uuid) continue;
      card.memory = before.memory;
      card.has_unified_memory = before.has_unified_memory;
    }
  }
  found_ = std::move(inventory.cards);
  set_drains(drains_);
  last_poll_began_ = probe_began_;
  node_.closeness = closeness_of(node_.cards, inventory.wirings);
  wirings_ = std::move(inventory.wirings);
  use_ = std::move(inventory.use);
  ++poll_count_;
  last_poll_ended_ = sys::steady_now();
  discovery_ = inventory.discovery;
  warning_ = std::move(inventory.warning);
  const Millis rest = std::chrono::ceil<Millis>(9 * (sys::steady_now() - probe_began_));
  next_probe_ = sys::deadline_in(rest);
  // It may only have been slow, and a job may be waiting for it with nobody there to ask again.
  if (std::ranges::count(node_.cards, GpuHealth::kUnresponsive, &Gpu::health) > 0) {
    second_poll_ = loop_.after(rest, [this] { poll(); });
  }
}

void Cards::set_drains(health::Drains drains) {
  drains_ = std::move(drains);
  node_.cards = found_;
  for (Gpu& card : node_.cards) health::apply_drains(drains_, card);
}

void Cards::poll() {
  if (are_simulated() || is_polling() || sys::steady_now() < next_probe_) return;
  if (probe_ && probe_->is_stuck()) {
    second_poll_ = loop_.after(settings_.probe_timeout, [this] { poll(); });
    return;
  }
  probe_began_ = sys::steady_now();
  probe_.emplace(settings_.probe_timeout);
  probe_output_ = loop_.when_readable(probe_->fd(), [this] { advance_probe(); });
  advance_probe();
}

void Cards::advance_probe() {
  if (!probe_) return;
  probe_->advance();
  if (!probe_->done()) {
    probe_deadline_ =
        loop_.after(std::chrono::ceil<Millis>(probe_->deadline() - sys::steady_now()), [this] { advance_probe(); });
    return;
  }
  probe_output_.cancel();
  probe_deadline_.cancel();
  const gpu::NvmlReport report = probe_->report();
  if (!probe_->is_stuck()) probe_.reset();
  adopt(gpu::survey(report, sys::host_name()));
}

bool Cards::lock(const Gpu& card) {
  if (locks_.contains(card.uuid)) return true;
  Result<sys::Fd> taken = gpu::take_lock(gpu::lock_address(card, home_.folder()));
  if (taken) {
    locks_[card.uuid] = *std::move(taken);
    return true;
  }
  if (!other_holder(card)) keep_off(card.uuid);
  return false;
}

std::optional<uid_t> Cards::other_holder(const Gpu& card) {
  if (locks_.contains(card.uuid)) return std::nullopt;
  if (is_away(card)) return away_[card.uuid].holder;
  std::optional<gpu::LockHolder> holder = gpu::find_holder(gpu::lock_address(card, home_.folder()));
  if (!holder) return std::nullopt;
  Away& away = away_[card.uuid];
  away.holder = holder->uid;
  away.released = std::move(holder->released);
  away.watch = loop_.when_readable(away.released.get(), [this, uuid = card.uuid] { away_.erase(uuid); });
  return away.holder;
}

void Cards::keep_off(const std::string& uuid) {
  if (!away_.contains(uuid)) away_[uuid].watch = loop_.after(kCourtesy, [this, uuid] { away_.erase(uuid); });
}

void Cards::yield_unused(const Uuids& in_use) {
  // A job of an earlier daemon has its card's lock. Jobs that share the card may outlast it.
  for (const Gpu& card : node_.cards) {
    if (!in_use.contains(card.uuid) || locks_.contains(card.uuid)) continue;
    if (Result<sys::Fd> taken = gpu::take_lock(gpu::lock_address(card, home_.folder())))
      locks_[card.uuid] = *std::move(taken);
  }
  std::erase_if(locks_, [&](const auto& lock) {
    const bool wanted = !in_use.contains(lock.first) && gpu::is_awaited(lock.second);
    if (wanted) keep_off(lock.first);
    return wanted;
  });
}

void Cards::unlock_all_but(const Uuids& in_use) {
  std::erase_if(locks_, [&](const auto& lock) { return !in_use.contains(lock.first); });
}

}  // namespace berth::queue
