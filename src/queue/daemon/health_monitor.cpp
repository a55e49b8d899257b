#include "queue/daemon/health_monitor.h"

#include <algorithm>
#include <utility>

#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr Seconds kRecordAgainAfter{1};
// The listener stays a moment after the last GPU job, so that a stream of short jobs does not start one each.
constexpr Seconds kListenerStays{5};
constexpr Seconds kRestartListenerAfter{30};

}  // namespace

void HealthMonitor::start(health::Monitor monitor, std::string folder, bool is_shared_with_cluster) {
  is_shared_with_cluster_ = is_shared_with_cluster;
  folder_ = std::move(folder);
  monitor_ = std::move(monitor);
  has_unrecorded_faults_ = monitor_->collect_from_log(health::Monitor::LogAge::kUnknown);
  log_watch_ = loop_.when_readable(monitor_->log_fd(), [this] {
    if (monitor_ && monitor_->collect_from_log(health::Monitor::LogAge::kJustWritten)) has_unrecorded_faults_ = true;
  });
  reload_drains();
}

void HealthMonitor::poll(bool has_gpu_jobs) {
  const bool cards_were_polled = std::exchange(polls_seen_, cards_.poll_count()) != cards_.poll_count();
  if (cards_were_polled && !cards_.are_simulated()) has_unrecorded_faults_ = true;
  if (has_unrecorded_faults_ && sys::steady_now() >= record_again_at_) record_faults();
  update_listener(has_gpu_jobs);
}

void HealthMonitor::record_faults() {
  if (!monitor_) return;
  monitor_->collect_from_log(health::Monitor::LogAge::kUnknown);
  const Result<std::vector<Fault>> faults = monitor_->record(cards_.as_found(), cards_.use());
  has_unrecorded_faults_ = !faults;
  warning_.clear();
  if (!faults) {
    warning_ = "the cards' faults cannot be recorded: " + faults.error().message;
    record_again_at_ = sys::deadline_in(kRecordAgainAfter);
  }
  for (const Fault& fault : faults.value_or(std::vector<Fault>())) {
    sys::tell(fmt::format("{} card {} {} ({})", format_utc(fault.time), fault.uuid.empty() ? fault.pci : fault.uuid,
                          what_happened(fault), label_of(fault)));
    publisher_.note_change();
  }
  // On an execution host of Grid Engine, the sensor may have been the first to see a fault.
  reload_drains();
}

void HealthMonitor::reload_drains() {
  health::Drains all = lost_drains();
  if (monitor_) all.merge(monitor_->drains());
  drains_ = std::move(all);
  cards_.set_drains(drains_);
}

health::Drains HealthMonitor::lost_drains() const {
  if (!monitor_ || drains_.empty() || is_shared_with_cluster_) return {};
  const health::Drains stored = monitor_->drains();
  health::Drains lost = drains_;
  std::erase_if(lost, [&](const auto& known) {
    const auto found = stored.find(known.first);
    // A file that is empty or makes no sense has no time.
    return found != stored.end() && (found->second.time != Time() || known.second.time == Time());
  });
  return lost;
}

Result<> HealthMonitor::store_drains() {
  for (const auto& [uuid, drain] : lost_drains()) TRY(health::put_drain(folder_, uuid, drain));
  return {};
}

void HealthMonitor::update_listener(bool has_gpu_jobs) {
  if (cards_.discovery() != gpu::Discovery::kNvml) return;
  const sys::Instant now = sys::steady_now();
  if (has_gpu_jobs && now >= listen_until_) listen_until_ = now + kListenerStays;
  Strings wanted;
  for (const Gpu& card : cards_.node().cards) {
    const bool has_events = card.usable() && card.make == Make::kNvidia;
    if (now < listen_until_ && has_events && std::ranges::count(wanted, card.pci) == 0) wanted.push_back(card.pci);
  }
  if (wanted != listened_addresses_) stop_listener();
  if (listener_ || wanted.empty() || now < restart_listener_at_) return;
  if (Result<gpu::XidListener> started = gpu::XidListener::start(wanted)) {
    listener_watch_ = loop_.when_readable(listener_.emplace(*std::move(started)).fd(), [this] { handle_listener(); });
    listened_addresses_ = std::move(wanted);
  } else {
    restart_listener_at_ = now + kRestartListenerAfter;
  }
}

void HealthMonitor::stop_listener() {
  listener_watch_.cancel();
  listener_.reset();
}

void HealthMonitor::handle_listener() {
  if (!listener_ || !monitor_) return;
  Result<std::vector<Fault>> faults = listener_->take();
  if (!faults) {
    stop_listener();
    restart_listener_at_ = sys::deadline_in(kRestartListenerAfter);
    return;
  }
  if (!faults->empty()) has_unrecorded_faults_ = true;
  monitor_->collect(*std::move(faults));
}

std::string HealthMonitor::contained_fault_among(const std::vector<Gpu>& cards, Time since) const {
  return health::contained_fault_among(folder_, cards, since);
}

Result<> HealthMonitor::drain(const std::string& uuid, const health::Drain& drain) {
  TRY(health::put_drain(folder_, uuid, drain));
  reload_drains();
  return {};
}

Result<> HealthMonitor::resume(const std::string& uuid) {
  if (monitor_) TRY(monitor_->resume(uuid));
  drains_.erase(uuid);
  reload_drains();
  cards_.poll();
  return {};
}

}  // namespace berth::queue
