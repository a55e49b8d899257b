#include "queue/daemon/placing.h"

#include <algorithm>

#include "gpu/kernel.h"
#include "queue/daemon/watch.h"
#include "queue/streams.h"

namespace berth::queue {
namespace {

isolate::Limits limits_for(const State& state, const Job& job, const std::vector<Gpu>& cards) {
  isolate::Limits limits{.memory = state.confinement.limits_memory ? job.resources.memory : 0};
  if (state.confinement.top.confines()) limits.denied = gpu::devices_outside(cards, state.cards.node().cards);
  return limits;
}

Company company_of(const State& state, const std::vector<Gpu>& cards) {
  const std::vector<Gpu>& all = state.cards.node().cards;
  const auto amd = std::ranges::count(all, Make::kAmd, &Gpu::make);
  if (amd == 0) return Company::kNoAmd;
  if (state.confinement.top.confines() && !state.confinement.can_be_left()) return Company::kOnlyOwnCards;
  if (amd < std::ssize(all)) return Company::kAmdAndOpenNvidia;
  const auto split_cards = std::ranges::count(all, GpuHealth::kSplit, &Gpu::health);
  return std::ssize(cards) == amd - split_cards ? Company::kOnlyOwnCards : Company::kAmd;
}

// Those of the cards' NUMA nodes, unless the jobs that are kept to them would then want more than there are.
std::string cpus_near(const State& state, const Job& job, const std::vector<Gpu>& cards) {
  Indices near;
  for (const Gpu& card : cards) {
    const auto wiring = state.cards.wirings().find(card.pci);
    if (job.resources.cpus == 0 || wiring == state.cards.wirings().end() || wiring->second.cpus.empty()) return "";
    for (const std::uint32_t cpu : cpus_in(wiring->second.cpus)) near.insert(cpu);
  }
  if (near.empty()) return "";
  std::size_t wanted = job.resources.cpus;
  for (const auto& [id, task] : state.ledger.running()) {
    if (!task.cpus.empty() &&
        std::ranges::any_of(cpus_in(task.cpus), [&](std::uint32_t cpu) { return near.contains(cpu); }))
      wanted += task.resources.cpus;
  }
  return wanted <= near.size() ? to_string(compress(near)) : "";
}

Launch describe_launch(const State& state, const Job& job, const JobId& id, Payload payload,
                       const std::vector<Gpu>& cards) {
  const std::uint32_t index = id.task.value_or(0);
  payload.streams.append = payload.streams.append || job.restarts_of(index) > 0;
  payload.streams = resolve_streams(
      std::move(payload.streams),
      {.job = id, .name = job.name, .user = job.user, .host = state.host, .own_number = job.number_of(index)},
      payload.folder);
  Launch launch{.payload = std::move(payload),
                .allocation = {.job = id,
                               .resources = job.resources,
                               .kill_wait = state.settings.kill_wait,
                               .company = company_of(state, cards),
                               .own_number = job.number_of(index)},
                .name = job.name,
                .array_size = job.array ? count_indices(job.array->ranges) : 0,
                .time_limit = job.time_limit,
                .limits = limits_for(state, job, cards),
                .attempt = job.restarts_of(index),
                .cpus = cpus_near(state, job, cards),
                .hides_user_manager = state.confinement.user_manager == isolate::UserManager::kHidden};
  const Strings names = state.confinement.can_be_left()
                            ? gpu::lasting_names(cards)
                            : gpu::cuda_names(cards, state.cards.node().cards, state.confinement.top.confines());
  for (std::size_t i = 0; i < cards.size(); ++i)
    launch.allocation.grants.push_back({.gpu = cards[i], .cuda_name = names[i]});
  return launch;
}

// False if the scheduler's plan no longer holds.
Result<bool> place(State& state, const sched::Start& start, std::vector<Placed>& placed) {
  TRY(state.renew_confinement());
  std::vector<Gpu> cards;
  for (const std::size_t position : start.cards) {
    cards.push_back(state.cards.node().cards[position]);
    const bool is_joined = start.job.resources.gpu_share > 0 && state.cards_in_use().contains(cards.back().uuid);
    if (!is_joined && !state.cards.lock(cards.back())) return false;
  }
  for (const Gpu& card : cards) state.watch.used_lately.insert(card.uuid);
  const LiveJob& live = state.ledger.jobs().at(start.job.job);
  std::optional<Payload> payload = TRY(state.store.payload(start.job.job));
  if (!payload || !validate(Request(), payload->work)) {
    state.ledger.end_waiting({.number = start.job.job},
                             {.state = JobState::kFailed, .reason = "its command is damaged in queue.db"}, false);
    return false;
  }
  const JobId id = live.job.task_id(*live.waiting.begin());
  Runner::Slot slot = TRY(state.runner.prepare(id));
  Launch launch = describe_launch(state, live.job, id, *std::move(payload), cards);
  const isolate::Cgroup cgroup = state.confinement.top.child("job-" + to_string(id));
  std::string output = launch.payload.streams.output;
  if (output.empty() && launch.payload.attachment == Attachment::kNone) output = state.home.log_file(id);
  state.ledger.start(id, {.cards = std::move(cards),
                          .cgroup = cgroup,
                          .output = std::move(output),
                          .errors = launch.payload.streams.error,
                          .boot = state.boot,
                          .cpus = launch.cpus});
  placed.push_back({.slot = std::move(slot), .order = {.job = id, .cgroup = cgroup, .launch = std::move(launch)}});
  return true;
}

}  // namespace

sched::Situation situation_of(const State& state) {
  const std::vector<Gpu>& cards = state.cards.node().cards;
  sched::Situation situation{.node = state.cards.node(), .now = sys::now()};
  for (std::size_t i = 0; i < cards.size(); ++i) {
    if (state.cards.is_away(cards[i]) || !outsiders_on(state, cards[i]).empty()) situation.away.push_back(i);
  }
  for (const auto& [id, task] : state.ledger.running()) {
    const Job& job = state.ledger.jobs().at(id.number).job;
    sched::Running& running = situation.running.emplace_back(
        sched::Running{.user = job.uid, .resources = job.resources, .started = task.record.moment()});
    if (job.time_limit) running.ends_by = running.started + *job.time_limit;
    // By UUID, since cards may have come, gone or been renumbered. One that has since been split or joined is busy too.
    for (std::size_t i = 0; i < cards.size(); ++i) {
      const auto is_it = [&](const Gpu& own) {
        return own.uuid == cards[i].uuid || own.uuid == cards[i].parent || own.parent == cards[i].uuid;
      };
      if (!cards[i].uuid.empty() && std::ranges::any_of(task.record.gpus, is_it)) running.cards.push_back(i);
    }
  }
  return situation;
}

Result<> place_jobs(State& state, std::vector<Placed>& placed) {
  state.cards.share(state.cards_in_use());
  // A start can meet a dependency, and a card can turn out to be another queue's, so one pass may not be enough.
  for (;;) {
    state.ledger.settle();
    const std::vector<sched::Start> starts = state.ledger.plan(situation_of(state));
    if (starts.empty()) return {};
    Result<bool> goes_on = true;
    for (const sched::Start& start : starts) {
      if (goes_on.value_or(false)) goes_on = place(state, start, placed);
      if (!goes_on.value_or(false)) state.ledger.reconsider(start.job.job);
    }
    TRY(goes_on);
  }
}

}  // namespace berth::queue
