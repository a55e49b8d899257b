#include "queue/daemon/placing.h"

#include <algorithm>

#include "gpu/kernel.h"
#include "queue/streams.h"

namespace berth::queue {
namespace {

isolate::Limits limits_for(const State& state, const Job& job, const std::vector<Gpu>& cards) {
  isolate::Limits limits{.memory = state.confinement.limits_memory ? job.resources.memory : 0};
  if (state.confinement.top.confines()) limits.denied = gpu::devices_outside(cards, state.cards.node().cards);
  return limits;
}

Launch describe_launch(const State& state, const Job& job, const JobId& id, Payload payload,
                       const std::vector<Gpu>& cards) {
  payload.streams = resolve_streams(
      std::move(payload.streams), {.job = id, .name = job.name, .user = job.user, .host = state.host}, payload.folder);
  Launch launch{.payload = std::move(payload),
                .allocation = {.job = id, .resources = job.resources, .kill_wait = state.settings.kill_wait},
                .name = job.name,
                .array_size = job.array ? count_indices(job.array->ranges) : 0,
                .time_limit = job.time_limit,
                .limits = limits_for(state, job, cards)};
  const Strings names = gpu::cuda_names(cards, state.cards.node().cards, state.confinement.top.confines());
  for (std::size_t i = 0; i < cards.size(); ++i)
    launch.allocation.grants.push_back({.gpu = cards[i], .cuda_name = names[i]});
  return launch;
}

// False if the scheduler's plan no longer holds.
Result<bool> place(State& state, const sched::Start& start, std::vector<Placed>& placed) {
  std::vector<Gpu> cards;
  for (const std::size_t position : start.cards) {
    cards.push_back(state.cards.node().cards[position]);
    if (!state.cards.lock(cards.back())) return false;
  }
  const LiveJob& live = state.ledger.jobs().at(start.job);
  std::optional<Payload> payload = TRY(state.store.payload(start.job));
  if (!payload || !validate(Request(), payload->work)) {
    state.ledger.end_waiting({.number = start.job},
                             {.state = JobState::kFailed, .reason = "its command is damaged in queue.db"}, false);
    return false;
  }
  const JobId id = live.job.task_id(*live.waiting.begin());
  Runner::Slot slot = TRY(state.runner.prepare(id));
  Launch launch = describe_launch(state, live.job, id, *std::move(payload), cards);
  const isolate::Cell cell = state.confinement.top.child("job-" + to_string(id));
  std::string output = launch.payload.streams.output;
  if (output.empty() && launch.payload.attachment == Attachment::kNone) output = state.home.log_file(id);
  state.ledger.start(id, {.cards = std::move(cards), .cell = cell, .output = std::move(output), .boot = state.boot});
  placed.push_back({.slot = std::move(slot), .order = {.job = id, .cell = cell, .launch = std::move(launch)}});
  return true;
}

}  // namespace

sched::Free what_is_free(const State& state) {
  const sched::Node& node = state.cards.node();
  const Uuids in_use = state.cards_in_use();
  sched::Free free{.cpus = node.cpus, .memory = node.memory};
  for (const Gpu& card : node.cards)
    free.cards.push_back(card.usable() && !in_use.contains(card.uuid) && !state.cards.is_away(card));
  for (const auto& [id, task] : state.ledger.running()) {
    const Resources& resources = state.ledger.jobs().at(id.number).job.resources;
    free.cpus -= std::min(free.cpus, resources.counted_cpus());
    free.memory -= std::min(free.memory, resources.memory);
  }
  return free;
}

Result<> place_jobs(State& state, std::vector<Placed>& placed) {
  state.cards.share(state.cards_in_use());
  // A start can meet a dependency, and a card can turn out to be another queue's, so one pass may not be enough.
  for (;;) {
    state.ledger.settle();
    const std::vector<sched::Start> starts = state.ledger.scheduler().pass(state.cards.node(), what_is_free(state));
    if (starts.empty()) return {};
    for (const sched::Start& start : starts) {
      if (!TRY(place(state, start, placed))) break;
    }
  }
}

}  // namespace berth::queue
