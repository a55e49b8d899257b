// The part of the ledger that holds, releases and ends the tasks that have not started, which can be millions.
#include <algorithm>

#include "queue/daemon/ledger.h"
#include "queue/daemon/validation.h"

namespace berth::queue {
namespace {

using lifecycle::Phase;
using lifecycle::effect::RecordAttempt;

// Moves the indices that the id covers, and returns how many there were.
std::size_t move_covered(Indices& from, const JobId& id, Indices& to) {
  if (id.task) {
    if (from.erase(*id.task) == 0) return 0;
    to.insert(*id.task);
    return 1;
  }
  const std::size_t count = from.size();
  if (from.size() > to.size()) from.swap(to);
  to.merge(from);
  return count;
}

Indices& tasks_in(LiveJob& live, Phase phase) { return phase == Phase::kHeld ? live.held : live.waiting; }

}  // namespace

std::uint64_t Ledger::feed_waiting(const JobId& id, const lifecycle::Event& event) {
  if (!is_waiting(id)) return 0;
  LiveJob& live = jobs_.at(id.number);
  const bool was_ending = live.ending != nullptr;
  std::uint64_t count = 0;
  // The tasks in one phase are alike, so one transition serves them all.
  for (const Phase phase : {Phase::kWaiting, Phase::kHeld}) {
    const lifecycle::Transition transition = lifecycle::step({.phase = phase}, event, live.job.traits(), now());
    if (transition.state.phase == phase) continue;
    Indices& tasks = tasks_in(live, phase);
    const RecordAttempt* const record = transition.record();
    if (record == nullptr) {
      count += move_covered(tasks, id, tasks_in(live, transition.state.phase));
      to_store_.insert(id.number);
    } else if (!id.task) {
      count += tasks.size();
      if (!live.ending) live.ending = std::make_unique<RecordAttempt>(*record);
    } else if (tasks.erase(*id.task) > 0) {
      ++count;
      record_ending(live.job, *id.task, *record);
    }
  }
  if (was_ending || !live.ending) {
    note_change(live);
  } else if (!end_some_tasks(live, count <= kSlice - std::min(work_done_, kSlice) ? count : 0)) {
    to_end_[live.job.uid].push_back(id.number);
    to_store_.insert(id.number);  // So the next daemon goes on with it, and starts none of the tasks.
  }
  return count;
}

void Ledger::record_ending(const Job& job, std::uint32_t index, const RecordAttempt& record) {
  StoredTask row = row_for(job, index);
  row.record.outcome = record.ending.outcome;
  row.record.ended = record.ending.time;
  store_.put_task(row, record.is_unseen_failure());
  if (job.request.array) notify_dependents(row.id);
  ++work_done_;
}

bool Ledger::end_some_tasks(LiveJob& live, std::uint64_t most) {
  for (Indices* const tasks : {&live.waiting, &live.held}) {
    for (; most > 0 && !tasks->empty(); --most)
      record_ending(live.job, tasks->extract(tasks->begin()).value(), *live.ending);
  }
  const bool is_all = live.waiting.empty() && live.held.empty();
  if (is_all) live.ending.reset();
  note_change(live);
  return is_all;
}

void Ledger::end_tasks_of_each_user() {
  constexpr std::uint64_t kTasksAtOnce = 100;
  for (auto& [user, numbers] : to_end_) {
    const auto found = jobs_.find(numbers.front());
    if (found == jobs_.end() || !found->second.ending || end_some_tasks(found->second, kTasksAtOnce))
      numbers.pop_front();
  }
  std::erase_if(to_end_, [](const auto& entry) { return entry.second.empty(); });
}

void Ledger::take_up_ending(LiveJob& live) {
  Job& job = live.job;
  std::optional<RecordAttempt> ending;
  if (!job.ending.empty()) ending = decode<RecordAttempt>(std::exchange(job.ending, {}));
  // An earlier release stored whatever a client sent.
  if (const Result<> valid = validate_job(job); !valid) {
    for (const Dependency& dependency : std::exchange(job.after, {})) forget_dependent(dependency.job, job.number);
    const lifecycle::Event withdrawn = lifecycle::event::Withdrawn{set_aside_for(valid.error())};
    ending = *lifecycle::step({.phase = Phase::kWaiting}, withdrawn, job.traits(), now()).record();
  }
  if (!ending) return;
  live.ending = std::make_unique<RecordAttempt>(*std::move(ending));
  to_end_[job.uid].push_back(job.number);
}

}  // namespace berth::queue
