#include "queue/daemon/changes.h"

#include <unistd.h>

#include <algorithm>
#include <limits>
#include <span>

#include "queue/daemon/recalling.h"
#include "queue/daemon/reports.h"

namespace berth::queue {
namespace {

// Each task that waits to run again is noted in its job, which is stored whole.
Result<> check_revivable(State& state, const Job& job, const JobId& id) {
  const TaskCounts ended = TRY(state.store.count_ended(id));
  const LiveJob* const live = state.ledger.find(id.number);
  if (ended.total() + (live == nullptr ? 0 : job.restarts.size()) > Ledger::kSlice)
    return fail("job {} cannot be requeued: only {} of an array's ended tasks can wait again at once", to_string(id),
                Ledger::kSlice)
        .help("`berth rerun` takes any number");
  if (live != nullptr && live->ending) return fail("job {} is being cancelled", id.number);
  // The next daemon would take a task that has no row for one that waits.
  if (live == nullptr && job.request.array &&
      TRY(state.store.count_ended({.number = id.number})).total() != count_indices(job.request.array->ranges))
    return fail("job {} cannot be requeued: some of its tasks are no longer known", to_string(id));
  if (live == nullptr && state.ledger.footprint_of(job.uid) + job.footprint > state.settings.room_per_user)
    return fail("job {} cannot be requeued: its owner's jobs would take more than room_per_user", to_string(id));
  return {};
}

Result<std::uint64_t> requeue(State& state, const Caller& caller, const JobId& id) {
  Job job = TRY(live_or_kept_job(state, id.number));
  if (job.client) return fail("job {} cannot be requeued: it runs attached", to_string(id));
  if (job.request.requeue == Requeue::kNever)
    return fail("job {} cannot be requeued: it has --no-requeue", to_string(id));
  if (state.ledger.is_live(id)) return state.dispatcher.requeue(id, state.name_of(caller.uid()));
  TRY(check_revivable(state, job, id));
  return state.ledger.revive(id, std::move(job));
}

Result<std::uint64_t> send_signal(State& state, const Change& call, const JobId& id) {
  if (!state.ledger.is_live(id)) return fail("job {} has ended", to_string(id));
  const std::vector<JobId> tasks = state.ledger.running_under(id);
  for (const JobId& task : tasks) TRY(state.supervisors.signal(task, call.signal, call.scope));
  return tasks.size();
}

Result<std::uint64_t> hold(State& state, const JobId& id) {
  if (state.ledger.is_waiting(id)) return state.ledger.feed_waiting(id, lifecycle::event::Held());
  return fail("job {} cannot be held: it {}", to_string(id),
              state.ledger.is_live(id) ? "is already running" : "has ended");
}

// Returns how many tasks it has changed.
Result<std::uint64_t> change_one(State& state, const Caller& caller, const Change& call, const JobId& named,
                                 Strings& notices) {
  const JobId id = TRY(resolve(state, named));
  const Owner owner = TRY(owner_of(state, id));
  TRY(may_touch(state, caller, id, owner));
  switch (call.action) {
    case JobAction::kRequeue: return requeue(state, caller, id);
    case JobAction::kSignal: return send_signal(state, call, id);
    case JobAction::kHold: return hold(state, id);
    case JobAction::kCancel:
      if (state.ledger.is_live(id)) return state.dispatcher.cancel(id, state.name_of(caller.uid()));
      notices.push_back(fmt::format("job {} had already ended", to_string(id)));
      return 0;
    case JobAction::kRelease:
      if (state.ledger.is_waiting(id)) return state.ledger.feed_waiting(id, lifecycle::event::Released());
      notices.push_back(fmt::format("job {} was not held", to_string(id)));
      return 0;
  }
  return bad_input("this daemon does not know that action");
}

// A call that takes several slices begins with its newest jobs. A job nearly always depends on older ones, and the
// running jobs tend to be the oldest, so nothing that is about to be cancelled gets a chance to start because of the
// call itself.
class SlicedChange {
 public:
  SlicedChange(State& state, Caller caller, Change call)
      : state_(&state), caller_(std::move(caller)), call_(std::move(call)) {
    if (call_.all_mine) own_jobs_below_ = state.ledger.last_number() + 1;
    if (call_.jobs.size() > Ledger::kSlice && !std::ranges::is_sorted(call_.jobs, {}, &JobId::number))
      std::ranges::stable_sort(call_.jobs, {}, &JobId::number);
  }

  std::optional<Reply> operator()() {
    state_->dispatcher.take_reports();
    for (const JobId& id : take_slice()) change(id);
    std::erase_if(still_ending_, [this](JobNumber number) { return !is_ending(number); });
    if (!call_.jobs.empty() || own_jobs_below_ > 0 || !still_ending_.empty()) return std::nullopt;
    return std::move(changed_);
  }

 private:
  [[nodiscard]] bool is_ending(JobNumber number) const {
    const LiveJob* const live = state_->ledger.find(number);
    return live != nullptr && live->ending;
  }

  // In the units of Ledger::kSlice.
  [[nodiscard]] std::uint64_t cost_of(const JobId& id) const {
    constexpr std::uint64_t kWaitingTasksForOneRow = 100;
    const LiveJob* const live = state_->ledger.find(id.number);
    if (live == nullptr && !id.task && call_.action == JobAction::kRequeue) return Ledger::kSlice;
    if (live == nullptr || id.task) return 1;
    return 1 + live->running + (live->counted / kWaitingTasksForOneRow);
  }

  std::vector<JobId> take_slice() {
    std::vector<JobId> slice;
    std::uint64_t cost = 0;
    for (; !call_.jobs.empty() && cost < Ledger::kSlice; call_.jobs.pop_back())
      cost += cost_of(slice.emplace_back(call_.jobs.back()));
    const std::map<JobNumber, LiveJob>& jobs = state_->ledger.jobs();
    auto next = std::make_reverse_iterator(jobs.lower_bound(own_jobs_below_));
    for (; next != jobs.rend() && cost < Ledger::kSlice; ++next) {
      const JobId id{.number = next->first};
      own_jobs_below_ = id.number;
      const bool is_wanted =
          next->second.job.uid == caller_.uid() && (call_.action == JobAction::kCancel || next->second.counted > 0);
      if (is_wanted) cost += cost_of(slice.emplace_back(id));
    }
    if (next == jobs.rend()) own_jobs_below_ = 0;
    std::ranges::reverse(slice);
    return slice;
  }

  void change(const JobId& id) {
    constexpr std::size_t kMostRemarks = 100;
    const Result<std::uint64_t> result = change_one(*state_, caller_, call_, id, changed_.notices);
    changed_.tasks += result.value_or(0);
    if (!result && changed_.refusals.size() < kMostRemarks) changed_.refusals.push_back({result.error()});
    if (changed_.notices.size() > kMostRemarks) changed_.notices.pop_back();
    if (result && is_ending(id.number)) still_ending_.insert(id.number);
  }

  State* state_;
  Caller caller_;
  Change call_;  // Its jobs are those that are left.
  JobNumber own_jobs_below_ = 0;
  std::set<JobNumber> still_ending_;  // The reply must wait until the ledger has recorded all of their tasks.
  Changed changed_;
};

}  // namespace

SlicedCall begin_call(State& state, const Caller& caller, Change call) {
  return SlicedChange(state, caller, std::move(call));
}

SlicedCall begin_call(State& state, const Caller& caller, const Forget& call) {
  return [&state, user = caller.uid(),
          progress = Store::Forgetting{.before = call.before}]() mutable -> std::optional<Reply> {
    if (user != ::geteuid()) return Refusal{fail("only {} may prune this queue", state.name_of(::geteuid())).error()};
    // A dependency on a job that has been pruned counts as met, so all must have been judged and acted on first.
    if (!state.ledger.is_settled()) return std::nullopt;
    state.store.set("last_number", std::to_string(state.ledger.last_number()));
    const Result<bool> is_done =
        state.store.forget_some(progress, Ledger::kSlice, [&](JobNumber job) { state.ledger.archive().forget(job); });
    if (!is_done) return Refusal{is_done.error()};
    if (*is_done) return Done();
    return std::nullopt;
  };
}

SlicedCall begin_call(State& state, const Caller& /*caller*/, CheckJobs call) {
  return [&state, jobs = std::move(call.jobs), next = std::size_t{0}]() mutable -> std::optional<Reply> {
    for (const std::size_t end = std::min<std::size_t>(next + Ledger::kSlice, jobs.size()); next < end; ++next) {
      if (const Result<Owner> owner = owner_of(state, jobs[next]); !owner) return Refusal{owner.error()};
    }
    if (next == jobs.size()) return Done();
    return std::nullopt;
  };
}

}  // namespace berth::queue
