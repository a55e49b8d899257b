#include "queue/daemon/care.h"

#include <algorithm>

#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr Seconds kLongestWaitForLook{30};

}  // namespace

void Care::start(health::Monitor monitor, std::string folder) {
  folder_ = std::move(folder);
  monitor_ = std::move(monitor);
  has_news_ = monitor_->hear_log(false);
  log_watch_ = loop_.when_readable(monitor_->log_fd(), [this] { has_news_ = monitor_ && monitor_->hear_log(true); });
  reload_drains();
}

void Care::tend() {
  const bool has_looked =
      std::exchange(looks_seen_, cards_.looks()) != cards_.looks() && cards_.source() != "simulated";
  if ((has_looked || has_news_) && !retry_.active()) record();
  keep_listener();
}

void Care::record() {
  if (!monitor_) return;
  monitor_->hear_log(false);
  const Result<std::vector<Fault>> faults = monitor_->record(cards_.as_found(), cards_.use());
  has_news_ = !faults;
  warning_ = faults ? "" : "the cards' faults cannot be recorded: " + faults.error().message;
  if (!faults) retry_ = loop_.after(Seconds(1), [] {});
  for (const Fault& fault : faults.value_or(std::vector<Fault>())) {
    sys::tell(fmt::format("{} card {} {} ({})", format_utc(fault.time), fault.uuid.empty() ? fault.pci : fault.uuid,
                          what_happened(fault), label_of(fault)));
    publisher_.note_change();
  }
  // On an execution host of Grid Engine, the sensor may have been the first to see a fault.
  reload_drains();
}

void Care::reload_drains() {
  if (monitor_) drains_ = monitor_->drains();
  cards_.set_drains(drains_);
  // A program can hang on a dead card for ever.
  for (const auto& [id, task] : ledger_.running()) {
    if (!fault_during(task).empty() && may_run_again(task)) static_cast<void>(runner_.requeue(id, "berth"));
  }
}

void Care::keep_listener() {
  if (cards_.source() != "nvml") return;
  if (ledger_.gpu_jobs() > 0 && !listener_stays_.active()) listener_stays_ = loop_.after(Seconds(5), [] {});
  Strings wanted;
  for (const Gpu& card : cards_.node().cards) {
    if (listener_stays_.active() && card.usable() && card.make == Make::kNvidia &&
        std::ranges::count(wanted, card.pci) == 0)
      wanted.push_back(card.pci);
  }
  if (listener_ && wanted != listened_to_) {
    listener_watch_.cancel();
    listener_.reset();
  }
  if (listener_ || wanted.empty() || listener_rests_.active()) return;
  if (Result<gpu::XidListener> started = gpu::XidListener::start(wanted)) {
    listener_watch_ = loop_.when_readable(listener_.emplace(*std::move(started)).fd(), [this] { hear_listener(); });
    listened_to_ = std::move(wanted);
  } else {
    listener_rests_ = loop_.after(Seconds(30), [] {});
  }
}

void Care::hear_listener() {
  if (!listener_ || !monitor_) return;
  if (Result<std::vector<Fault>> faults = listener_->take()) {
    has_news_ = has_news_ || !faults->empty();
    return monitor_->hear(*std::move(faults));
  }
  listener_watch_.cancel();
  listener_.reset();
  listener_rests_ = loop_.after(Seconds(30), [] {});
}

std::string Care::fault_during(const Task& task) const { return health::fault_among(drains_, task.record.gpus); }

bool Care::may_run_again(const Task& task) const {
  const Job& job = ledger_.jobs().at(task.id.number).job;
  return job.requeue == Requeue::kAlsoAfterFaults && !job.client && task.record.attempt < health::kMostReruns;
}

std::optional<Ending> Care::judge(const Task& task, Ending ending) {
  Outcome& outcome = ending.outcome;
  const bool failed =
      outcome.state == JobState::kFailed || outcome.state == JobState::kTimeout || outcome.state == JobState::kLost;
  if (task.record.gpus.empty() || (!failed && outcome.state != JobState::kRequeued)) return ending;
  if (failed) cards_.refresh();  // The card may be why.
  std::string fault = fault_during(task);
  if (failed && fault.empty() && may_run_again(task))
    fault = health::contained_fault_among(folder_, task.record.gpus, task.record.moment());
  if (failed && fault.empty() && may_run_again(task) && cards_.source() != "simulated") {
    const sys::Instant ended = undecided_.try_emplace(task.id, sys::steady_now()).first->second;
    if (cards_.last_look_began() < ended && sys::steady_now() < ended + kLongestWaitForLook) {
      recheck_ = loop_.after(Millis(200), [] {});
      return std::nullopt;
    }
  }
  undecided_.erase(task.id);
  if (!fault.empty() && may_run_again(task))
    std::tie(outcome.state, outcome.reason) = std::pair(JobState::kRequeued, fault);
  return ending;
}

Result<> Care::drain(const std::string& uuid, const health::Drain& drain) {
  TRY(health::put_drain(folder_, uuid, drain));
  reload_drains();
  return {};
}

Result<> Care::resume(const std::string& uuid) {
  if (monitor_) TRY(monitor_->resume(uuid));
  reload_drains();
  cards_.refresh();
  return {};
}

}  // namespace berth::queue
