#include "queue/daemon/use_monitor.h"

#include <algorithm>
#include <utility>

#include "gpu/outsiders.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr Millis kPollIsFreshFor{2000};
constexpr Millis kPollEvery{5000};
constexpr Millis kStoreMetersEvery{60'000};
constexpr Millis kLongestDelay{5000};

// A supervisor adopts its job's orphans, so all of a job's processes descend from it.
std::optional<JobId> task_of_process(pid_t pid, const std::map<pid_t, JobId>& supervisors) {
  for (int depth = 0; pid > 1 && depth < 1000; ++depth) {
    if (const auto found = supervisors.find(pid); found != supervisors.end()) return found->second;
    pid = sys::inspect(pid).value_or(sys::ProcessInfo()).parent;
  }
  return std::nullopt;
}

}  // namespace

void UseMonitor::note_once(const JobId& id, const std::string& note) {
  if (ledger_.add_note(id, note)) sys::tell(fmt::format("{} job {}: {}", format_utc(sys::now()), to_string(id), note));
}

void UseMonitor::meter_holders(const Gpu& card, const GpuUse& use, const MemoryByTask& used) {
  const auto poll_took = std::chrono::floor<Seconds>(sys::steady_now() - cards_.last_poll_began());
  for (const auto& [id, task] : ledger_.running()) {
    const Grant::Card* const granted = task.grant.find(card.uuid);
    // A poll that began as the task did shows the job before it.
    const bool ran_throughout = task.started + poll_took + Seconds(1) < sys::now() && supervisors_.is_watching(id);
    if (granted == nullptr || !ran_throughout) continue;
    // The load and the power of a shared card are nobody's own.
    GpuUse own = granted->share > 0 ? GpuUse() : use;
    if (granted->share > 0 && used.contains(id) && used.at(id) > 0) own.memory = used.at(id);
    ledger_.meter(id, card.uuid, own, sys::wall_clock());
  }
}

void UseMonitor::check_shares(const Gpu& card, const MemoryByTask& used) {
  for (const auto& [id, memory] : used) {
    const Bytes share = ledger_.running().at(id).grant.find(card.uuid)->share;
    if (share > 0 && memory > share)
      note_once(id,
                fmt::format("it used more than its --gpu-share of {} on {}", format_size(share), name_cards({card})));
  }
}

std::vector<GpuProcess> UseMonitor::account_for(const Gpu& card, const GpuUse& use,
                                                const std::map<pid_t, JobId>& supervisors) {
  std::vector<GpuProcess> strangers;
  MemoryByTask used;
  for (const GpuProcess& process : use.processes.value_or(std::vector<GpuProcess>())) {
    const std::optional<JobId> task = task_of_process(process.pid, supervisors);
    if (task && ledger_.running().at(*task).grant.find(card.uuid) != nullptr) {
      used[*task] += process.memory.value_or(0);
      continue;
    }
    if (task && !process.only_draws)
      note_once(*task, fmt::format("it used {}, which it was not given", name_cards({card})));
    // A process that cannot be seen has ended, or has another number in this container. Either may be a job's.
    if (sys::inspect(process.pid) || !used_lately_.contains(card.uuid)) strangers.push_back(process);
  }
  check_shares(card, used);
  meter_holders(card, use, used);
  return strangers;
}

void UseMonitor::take_in_poll() {
  if (std::exchange(polls_seen_, cards_.poll_count()) == cards_.poll_count()) return;
  const std::map<pid_t, JobId> supervisors = supervisors_.tasks_by_pid();
  used_lately_.merge(ledger_.cards_in_use());
  outsiders_.clear();
  for (const Gpu& card : cards_.node().cards) {
    const auto use = cards_.use().find(card.uuid);
    if (use == cards_.use().end()) continue;
    const std::vector<GpuProcess> strangers = account_for(card, use->second, supervisors);
    if (!card.usable()) continue;
    // The load on a card that a job has held is the job's.
    const auto load = used_lately_.contains(card.uuid) ? std::nullopt : use->second.utilisation;
    outsiders_[card.uuid] = gpu::outsiders_among(strangers, load, settings_.idle_memory);
  }
  used_lately_ = ledger_.cards_in_use();
  if (sys::steady_now() < store_meters_at_) return;
  store_meters_at_ = sys::deadline_in(kStoreMetersEvery);
  ledger_.store_meters();
}

void UseMonitor::keep_polling() {
  if (cards_.are_simulated() || ledger_.gpu_jobs() == 0) {
    next_poll_.cancel();
    delay_starts_until_ = {};
    return;
  }
  if (!next_poll_.active()) next_poll_ = loop_.after(kPollEvery, [this] { cards_.poll(); });
  const bool polls_show_use = !cards_.use().empty();
  const bool could_start =
      ledger_.scheduler().lines().job_count() > 0 && ledger_.cards_in_use().size() < cards_.node().cards.size();
  if (polls_show_use && could_start && cards_.age() > kPollIsFreshFor && !cards_.is_polling()) {
    cards_.poll();
    if (cards_.is_polling()) delay_starts_until_ = sys::deadline_in(kLongestDelay);
  }
}

bool UseMonitor::delays_starts() const { return cards_.is_polling() && sys::steady_now() < delay_starts_until_; }

std::vector<Outsider> UseMonitor::outsiders_on(const Gpu& card) const {
  const auto found = outsiders_.find(card.uuid);
  if (found == outsiders_.end()) return {};
  std::vector<Outsider> living = found->second;
  std::erase_if(living, [](const Outsider& each) { return !each.user.empty() && !sys::inspect(each.pid); });
  return living;
}

}  // namespace berth::queue
