#include "queue/daemon/updating.h"

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "queue/attempt_file.h"
#include "queue/daemon/admission.h"
#include "queue/daemon/recalling.h"
#include "queue/daemon/reports.h"
#include "queue/daemon/validation.h"

namespace berth::queue {
namespace {

// What an update changes beyond the time limit.
struct Differences {
  bool in_description = false;  // In the name, labels, notices or way of requeueing, which a running task can follow.
  bool in_start = false;        // In anything else, which counts only when a task starts.
};

Differences differences_between(const KnownJob& known, const Update& call, const RunningTask* named_task) {
  Request before = request_of(known);
  if (named_task != nullptr) before.resources = named_task->resources;
  Request after = call.request;
  after.time_limit = before.time_limit;
  after.states_gpus = before.states_gpus;
  const bool differs = encode(after) != encode(before);
  std::tie(after.name, after.labels, after.notices, after.requeue) =
      std::tie(before.name, before.labels, before.notices, before.requeue);
  const Work& work = known.payload.work;
  const bool in_start =
      encode(after) != encode(before) || call.environment != work.environment || call.limits != work.limits;
  return {.in_description = differs && !in_start, .in_start = in_start};
}

// A job that depends only on older ones can be part of a circle too, once one of those has been made to wait for it.
Result<> check_for_circle(const Ledger& ledger, const Job& job) {
  constexpr std::size_t kMostFollowed = 100'000;
  std::vector<Dependency> to_follow = job.after;
  std::set<JobNumber> seen;
  for (std::size_t followed = 0; !to_follow.empty(); ++followed) {
    const JobNumber next = to_follow.back().job.number;
    to_follow.pop_back();
    if (next == job.number) return fail("job {} would then wait for itself", job.number);
    if (followed == kMostFollowed) return fail("those jobs have too many dependencies of their own to be checked");
    const LiveJob* const live = ledger.find(next);
    if (live != nullptr && seen.insert(next).second) append(to_follow, ledger.unmet_dependencies(live->job));
  }
  return {};
}

Result<> check_array(const LiveJob& live, const JobRequest& wanted) {
  const JobRequest& had = live.job.request;
  const auto indices = [](const JobRequest& request) { return request.array ? to_string(request.array->ranges) : ""; };
  if (indices(wanted) != indices(had))
    return fail("the tasks of job {} cannot be changed", live.job.number)
        .help("--array %4 changes how many run at once, and `berth cancel` takes tasks out");
  if (live.running > 0 && (wanted.resources.gpus > 0) != (had.resources.gpus > 0))
    return fail("while tasks of job {} run, it cannot change between having GPUs and having none", live.job.number);
  return {};
}

// The owner's limits bind only what is being raised, so what root has granted stays.
Result<JobRequest> admit_update(State& state, const Caller& caller, const LiveJob& live, const Request& asked) {
  const Job& job = live.job;
  const JobRequest& had = job.request;
  JobRequest wanted = job_request_of(state, asked);
  TRY(check_array(live, wanted));
  if (wanted.resources != had.resources || asked.nodes > 1) TRY(check_fit(state, asked));
  if (job.client && wanted.begin) return bad_input("a job that runs attached cannot wait for a time");
  const bool is_attached = job.client.has_value();
  const UserPolicy& policy = state.settings.policy.of(job.user);
  TRY(check_warning(asked, wanted, preemptible_of(wanted, is_attached, policy)));

  const Result<> gpus_allowed = check_gpu_limit(state, job.uid, wanted, is_attached);
  const sched::Node& node = state.cards.node();
  const bool has_more_gpus = sched::least_gpus(wanted.resources, node) > sched::least_gpus(had.resources, node) ||
                             preemptible_of(had, is_attached, policy) != Preemptible::kNever;
  if (has_more_gpus && caller.uid() != 0) TRY(gpus_allowed);
  wanted.is_past_gpu_limit = !gpus_allowed && (has_more_gpus || had.is_past_gpu_limit);
  return wanted;
}

Result<> check_raise(const State& state, const Caller& caller, const std::string& owner, std::optional<Seconds> from,
                     std::optional<Seconds> to) {
  if (caller.uid() == 0 || to.value_or(Seconds::max()) <= from.value_or(Seconds::max())) return {};
  Result<> allowed = check_time_limit(state, owner, to);
  if (!allowed) allowed.error().help += "; root can give a job more";
  return allowed;
}

using TimeLimits = std::map<JobId, std::optional<Seconds>>;

// A task that is already being ended for its limit keeps it.
Result<TimeLimits> new_limits(State& state, const Caller& caller, const JobId& id, const Update& call) {
  TimeLimits limits;
  for (const JobId& each : state.ledger.running_under(id)) {
    const RunningTask& task = state.ledger.running().at(each);
    std::optional<Seconds> limit = call.request.time_limit;
    if (call.added_time && task.time_limit) limit = std::max(*task.time_limit + *call.added_time, Seconds(1));
    if (limit == task.time_limit || (call.added_time && !task.time_limit)) continue;
    TRY(validate_time_limit(limit));
    TRY(check_raise(state, caller, state.ledger.job_of(id).user, task.time_limit, limit));
    const std::string name = "job " + to_string(each);
    // `started` is rounded down, so the supervisor's deadline is up to a second later than this.
    if (task.time_limit && state.clock.now() > task.started + *task.time_limit) {
      if (each == id) return fail("{} has already reached its time limit, and is being ended", name);
      continue;
    }
    if (task.placement.generation == 0)
      return fail("{} was started before berth was upgraded, and its supervisor cannot change its time limit", name);
    if (state.supervisors.attempt_of(each).limit_changes >= kMostLimitChanges)
      return fail("the time limit of {} has been changed {} times, which is the most", name, kMostLimitChanges);
    limits[each] = limit;
  }
  return limits;
}

// The attempt files are written first. So once the caller has its answer the limits hold, even if the daemon dies.
Result<> tell_supervisors(State& state, const TimeLimits& limits) {
  for (auto next = limits.begin(); next != limits.end(); ++next) {
    Result<> told = state.supervisors.change_limit(next->first, next->second);
    if (told) continue;
    for (auto done = limits.begin(); done != next; ++done)
      static_cast<void>(state.supervisors.change_limit(done->first, state.ledger.running().at(done->first).time_limit));
    return told;
  }
  return {};
}

std::string apply_to_running_tasks(State& state, const JobId& id, const TimeLimits& limits,
                                   const std::optional<std::string>& new_name) {
  std::string notice;
  for (const JobId& each : state.ledger.running_under(id)) {
    const RunningTask& task = state.ledger.running().at(each);
    const auto changed = limits.find(each);
    const std::optional<Seconds> limit = changed == limits.end() ? task.time_limit : changed->second;
    if (changed != limits.end() && limit && state.clock.now() > task.started + *limit)
      notice = fmt::format("job {} has already run for longer than that, and ends now", to_string(each));
    state.ledger.set_name_and_limit(each, new_name.value_or(task.name), limit);
  }
  return notice;
}

Result<> check_what_may_change(const State& state, const JobId& id, const Differences& differences) {
  const std::string name = to_string(id);
  if (id.task && (differences.in_start || differences.in_description || state.ledger.is_waiting(id)))
    return fail("job {} shares its request with the array's other tasks", name)
        .help(fmt::format("update all of job {}; only a running task can have a --time of its own", id.number));
  if (differences.in_start && !state.ledger.is_waiting(id))
    return fail("job {} is running, so only its time limit, name and notices can change", name)
        .help(fmt::format("`berth rerun {}` submits it again, with any changes", name));
  return {};
}

}  // namespace

Result<Done> update(State& state, const Caller& caller, const Update& call) {
  state.dispatcher.take_reports();
  const JobId id = TRY(resolve(state, call.job));
  TRY(may_touch(state, caller, id, TRY(owner_of(state, id))));
  if (!state.ledger.is_live(id))
    return fail("job {} has ended", to_string(id))
        .help(fmt::format("`berth rerun {}` submits it again, with any changes", to_string(id)));
  const LiveJob& live = *state.ledger.find(id.number);
  if (live.job.revision == call.token) return Done();
  if (live.job.revision != call.revision)
    return Failure({.message = fmt::format("job {} is being changed by another command", id.number), .code = EAGAIN});

  KnownJob known = TRY(with_payload(state, live.job));
  Job& job = known.job;
  const bool is_one_running_task = id.task && state.ledger.running().contains(id);
  const Differences differences =
      differences_between(known, call, is_one_running_task ? &state.ledger.running().at(id) : nullptr);
  TRY(check_what_may_change(state, id, differences));
  const TimeLimits limits = call.changes_time ? TRY(new_limits(state, caller, id, call)) : TimeLimits();

  std::optional<std::string> new_name;
  if (!id.task) {
    // A task of a sweep keeps the name that it was given from its parameters.
    if (call.request.name != job.request.name && known.payload.work.sweep.empty()) new_name = call.request.name;
    TRY(check_raise(state, caller, job.user, job.request.time_limit, call.request.time_limit));
    job.request = TRY(admit_update(state, caller, live, call.request));
    job.after = TRY(dependencies_of(state, call.request));
    TRY(check_for_circle(state.ledger, job));
    pack_request(call.request, known.payload);
    known.payload.work.environment = call.environment;
    known.payload.work.limits = call.limits;
  }
  job.revision = call.token;
  const std::string payload = TRY(encode_within_room(state, job, known.payload));

  TRY(tell_supervisors(state, limits));
  const bool has_running_tasks = live.running > 0;
  state.ledger.update(std::move(job), payload);
  if (call.request.hold) state.ledger.feed_waiting(id, lifecycle::event::Held());
  Done done{.notice = apply_to_running_tasks(state, id, limits, new_name)};
  if (done.notice.empty() && has_running_tasks && differences.in_start)
    done.notice = "the tasks that are already running keep what they were started with";
  return done;
}

}  // namespace berth::queue
