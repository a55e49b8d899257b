#include "queue/daemon/use_monitor.h"

#include <algorithm>
#include <utility>

#include "gpu/outsiders.h"
#include "sys/terminal.h"
#include "sys/users.h"

namespace berth::queue {
namespace {

constexpr Millis kPollIsFreshFor{2000};
constexpr Millis kPollEvery{5000};
constexpr Millis kPollWithoutJobsEvery{60'000};
// A peak that lasts less than this, as while a model is loaded, does not stop a job.
constexpr Seconds kLongestOverShare{10};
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

void UseMonitor::meter_holders(const Gpu& card, const GpuUse& use, const Occupants& occupants, bool has_company) {
  const auto poll_took = std::chrono::floor<Seconds>(sys::steady_now() - cards_.last_poll_began());
  for (const auto& [id, task] : ledger_.running()) {
    const Grant::Card* const granted = task.grant.find(card.uuid);
    // A poll that began as the task did shows the job before it.
    const bool ran_throughout = task.started + poll_took + Seconds(1) < sys::now() && supervisors_.is_watching(id);
    if (granted == nullptr || !ran_throughout) continue;
    // The load and the power of a card that others use too are nobody's own.
    GpuUse own = granted->share > 0 || has_company ? GpuUse() : use;
    const auto used = occupants.used.find(id);
    if (used != occupants.used.end() && used->second > 0 && (granted->share > 0 || !occupants.strangers.empty())) {
      own.processes.reset();
      own.memory = used->second;
    } else if (own.processes) {
      std::erase_if(*own.processes, [&](const GpuProcess& process) {
        return std::ranges::count(occupants.strangers, process.pid, &GpuProcess::pid) > 0;
      });
    }
    ledger_.meter(id, card.uuid, own, sys::wall_clock());
  }
}

void UseMonitor::check_shares(const Gpu& card, const MemoryByTask& used, std::map<JobId, std::string>& to_stop) {
  for (const auto& [id, task] : ledger_.running()) {
    const Grant::Card* const granted = task.grant.find(card.uuid);
    if (granted == nullptr || granted->share == 0) continue;
    const Bytes memory = used.contains(id) ? used.at(id) : 0;
    if (memory <= granted->share) {
      over_share_since_[id].erase(card.uuid);
      continue;
    }
    const std::string share =
        fmt::format("its --gpu-share of {} on {}", format_size(granted->share), name_cards({card}));
    note_once(id, "it used more than " + share);
    const Time since = over_share_since_[id].try_emplace(card.uuid, sys::now()).first->second;
    if (settings_.enforce_shares && sys::now() - since >= kLongestOverShare)
      to_stop[id] = fmt::format("it stayed above {}, with {}", share, format_size(memory / kMiB * kMiB));
  }
}

void UseMonitor::note_outsiders(const Gpu& card, const std::vector<Outsider>& outsiders) {
  // What runs on a card of another queue's is that queue's business.
  if (outsiders.empty() || (!ledger_.cards_in_use().contains(card.uuid) && cards_.other_holder(card))) return;
  for (const Record& use : outside_.see(card, outsiders)) {
    for (const auto& [id, task] : ledger_.running()) {
      if (task.grant.find(card.uuid) == nullptr) continue;
      const auto [noted, is_new] = outsider_notes_[id].try_emplace({card.uuid, use.user});
      auto& [peak, sentence] = noted->second;
      if (!is_new && use.usage.peak_memory <= peak) continue;
      const std::string newer = describe_outside_use(use);
      if (is_new) note_once(id, newer);
      ledger_.add_note(id, newer, sentence);
      noted->second = {.peak = use.usage.peak_memory, .sentence = newer};
    }
  }
}

UseMonitor::Occupants UseMonitor::sort_processes(const Gpu& card, const GpuUse& use,
                                                 const std::map<pid_t, JobId>& supervisors) {
  Occupants occupants;
  for (const GpuProcess& process : use.processes.value_or(std::vector<GpuProcess>())) {
    const std::optional<JobId> task = task_of_process(process.pid, supervisors);
    if (task && ledger_.running().at(*task).grant.find(card.uuid) != nullptr) {
      occupants.used[*task] += process.memory.value_or(0);
      continue;
    }
    if (task && !process.only_draws)
      note_once(*task, fmt::format("it used {}, which it was not given", name_cards({card})));
    // A process that cannot be seen has ended, or has another number in this container. Either may be a job's.
    if (!sys::inspect(process.pid) && used_lately_.contains(card.uuid)) continue;
    occupants.strangers.push_back(process);
    if (!task) occupants.of_no_job.push_back(process);
  }
  return occupants;
}

std::map<JobId, std::string> UseMonitor::take_in_poll() {
  const auto has_ended = [this](const auto& entry) { return !ledger_.running().contains(entry.first); };
  std::erase_if(over_share_since_, has_ended);
  std::erase_if(outsider_notes_, has_ended);
  if (std::exchange(polls_seen_, cards_.poll_count()) == cards_.poll_count()) return {};
  const std::map<pid_t, JobId> supervisors = supervisors_.tasks_by_pid();
  used_lately_.merge(ledger_.cards_in_use());
  outsiders_.clear();
  std::map<JobId, std::string> to_stop;
  for (const Gpu& card : cards_.node().cards) {
    const auto use = cards_.use().find(card.uuid);
    if (use == cards_.use().end()) continue;
    const Occupants occupants = sort_processes(card, use->second, supervisors);
    // The load on a card that a job has held is the job's.
    const auto load = used_lately_.contains(card.uuid) ? std::nullopt : use->second.utilisation;
    std::vector<Outsider> strangers = gpu::outsiders_among(occupants.strangers, load, settings_.idle_memory);
    check_shares(card, occupants.used, to_stop);
    meter_holders(card, use->second, occupants, !strangers.empty());
    // A card that has been split shows the processes of its instances too.
    if (card.health != GpuHealth::kSplit)
      note_outsiders(card, gpu::outsiders_among(occupants.of_no_job, load, settings_.idle_memory));
    if (card.usable()) outsiders_[card.uuid] = std::move(strangers);
  }
  outside_.end_unseen();
  used_lately_ = ledger_.cards_in_use();
  if (sys::steady_now() >= store_meters_at_) {
    store_meters_at_ = sys::deadline_in(kStoreMetersEvery);
    ledger_.store_meters();
  }
  return to_stop;
}

void UseMonitor::keep_polling() {
  const bool has_gpu_jobs = ledger_.gpu_jobs() > 0;
  // The poll that was due when the last job ended still comes, and finds an outsider that may have made that job fail.
  if (std::exchange(polls_seldom_, !has_gpu_jobs) && has_gpu_jobs) next_poll_.cancel();
  if (!has_gpu_jobs) delay_starts_until_ = {};
  const bool watches_outsiders = !cards_.use().empty() && (sys::is_root() || outside_.has_any());
  if (cards_.are_simulated() || (!has_gpu_jobs && !watches_outsiders)) return;
  if (!next_poll_.active())
    next_poll_ = loop_.after(has_gpu_jobs ? kPollEvery : kPollWithoutJobsEvery, [this] { cards_.poll(); });
  if (!has_gpu_jobs) return;
  const bool polls_show_use = !cards_.use().empty();
  const bool could_start =
      ledger_.scheduler().has_ready_jobs() && ledger_.cards_in_use().size() < cards_.node().cards.size();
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
