#include "queue/daemon/watch.h"

#include <algorithm>

#include "gpu/outsiders.h"
#include "sys/terminal.h"

namespace berth::queue {
namespace {

constexpr Millis kFresh{2000};
constexpr Millis kLookEvery{5000};
constexpr Millis kStoreMetersEvery{60'000};
constexpr Millis kLongestDelay{5000};

// A supervisor adopts its job's orphans, so all of a job's processes descend from it.
std::optional<JobId> job_of(pid_t pid, const std::map<pid_t, JobId>& supervisors) {
  for (int depth = 0; pid > 1 && depth < 1000; ++depth) {
    if (const auto found = supervisors.find(pid); found != supervisors.end()) return found->second;
    pid = sys::inspect(pid).value_or(sys::ProcessInfo()).parent;
  }
  return std::nullopt;
}

void report_once(State& state, const JobId& id, const std::string& remark) {
  if (state.ledger.add_note(id, remark))
    sys::tell(fmt::format("{} job {}: {}", format_utc(sys::now()), to_string(id), remark));
}

// The load and the power of a shared card are nobody's own.
void meter_holders(State& state, const Gpu& card, const GpuUse& use, const std::map<JobId, Bytes>& held) {
  const auto look_took = std::chrono::floor<Seconds>(sys::steady_now() - state.cards.last_look_began());
  for (const auto& [id, task] : state.ledger.running()) {
    // A look that began as the task did shows the job before it.
    const bool was_running =
        task.record.moment() + look_took + Seconds(1) < sys::now() && !state.runner.over().contains(id);
    if (!was_running || std::ranges::count(task.record.gpus, card.uuid, &Gpu::uuid) == 0) continue;
    const std::optional<Bytes> own = held.contains(id) && held.at(id) > 0 ? std::optional(held.at(id)) : std::nullopt;
    state.ledger.meter(id, card.uuid, task.resources.gpu_share > 0 ? GpuUse{.memory = own} : use);
  }
}

void check_shares(State& state, const Gpu& card, const std::map<JobId, Bytes>& held) {
  for (const auto& [id, memory] : held) {
    const Bytes share = state.ledger.running().at(id).resources.gpu_share;
    if (share > 0 && memory > share)
      report_once(state, id,
                  fmt::format("it used more than its --gpu-share of {} on {}", format_size(share), name_cards({card})));
  }
}

std::vector<GpuProcess> strangers_on(State& state, const Gpu& card, const GpuUse& use,
                                     const std::map<pid_t, JobId>& supervisors) {
  std::vector<GpuProcess> strangers;
  std::map<JobId, Bytes> held;
  for (const GpuProcess& process : use.processes.value_or(std::vector<GpuProcess>())) {
    const std::optional<JobId> job = job_of(process.pid, supervisors);
    if (job && std::ranges::count(state.ledger.running().at(*job).record.gpus, card.uuid, &Gpu::uuid) > 0) {
      held[*job] += process.memory.value_or(0);
      continue;
    }
    if (job && !process.only_draws)
      report_once(state, *job, fmt::format("it used {}, which it was not given", name_cards({card})));
    // One that cannot be seen has ended, or has another number in this container. Either may be a job's.
    if (sys::inspect(process.pid) || !state.watch.used_lately.contains(card.uuid)) strangers.push_back(process);
  }
  check_shares(state, card, held);
  meter_holders(state, card, use, held);
  return strangers;
}

}  // namespace

void note_use(State& state) {
  Watch& watch = state.watch;
  if (std::exchange(watch.looks_seen, state.cards.looks()) == state.cards.looks()) return;
  const std::map<pid_t, JobId> supervisors = state.runner.supervisors();
  watch.used_lately.merge(state.cards_in_use());
  watch.outsiders.clear();
  for (const Gpu& card : state.cards.node().cards) {
    const auto use = state.cards.use().find(card.uuid);
    if (use == state.cards.use().end()) continue;
    const std::vector<GpuProcess> strangers = strangers_on(state, card, use->second, supervisors);
    if (!card.usable()) continue;
    // The load on a card that a job has is the job's.
    const auto load = watch.used_lately.contains(card.uuid) ? std::nullopt : use->second.utilisation;
    watch.outsiders[card.uuid] = gpu::outsiders_among(strangers, load, state.settings.idle_memory);
  }
  watch.used_lately = state.cards_in_use();
  if (sys::steady_now() < watch.next_storing) return;
  watch.next_storing = sys::deadline_in(kStoreMetersEvery);
  state.ledger.store_meters();
}

bool keep_watch(State& state) {
  Watch& watch = state.watch;
  if (state.cards.source() == "simulated" || state.ledger.gpu_jobs() == 0) {
    watch.timer.cancel();
    return false;
  }
  if (!watch.timer.active()) watch.timer = state.loop.after(kLookEvery, [&state] { state.cards.refresh(); });
  const bool knows_use = !state.cards.use().empty();
  const bool could_start =
      state.ledger.scheduler().lines().job_count() > 0 && state.cards_in_use().size() < state.cards.node().cards.size();
  if (knows_use && could_start && state.cards.age() > kFresh && !state.cards.is_refreshing()) {
    state.cards.refresh();
    if (state.cards.is_refreshing()) watch.delay = state.loop.after(kLongestDelay, [] {});
  }
  return state.cards.is_refreshing() && watch.delay.active();
}

std::vector<Outsider> outsiders_on(const State& state, const Gpu& card) {
  const auto found = state.watch.outsiders.find(card.uuid);
  if (found == state.watch.outsiders.end()) return {};
  std::vector<Outsider> living = found->second;
  std::erase_if(living, [](const Outsider& each) { return !each.user.empty() && !sys::inspect(each.pid); });
  return living;
}

}  // namespace berth::queue
