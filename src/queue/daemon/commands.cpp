#include "queue/daemon/commands.h"

#include "queue/daemon/reports.h"
#include "sys/files.h"

namespace berth::queue {
namespace {

constexpr std::uint64_t kMostWaitingPerUser = 1'000'000;

Result<std::optional<JobNumber>> find_earlier_copy(State& state, const Caller& caller, const Submit& call) {
  if (call.known_as != 0) {
    const Owner owner = TRY(owner_of(state, {.number = call.known_as}));
    if (owner.uid != caller.uid() || owner.token != call.token)
      return fail("job {} is no longer in this queue", call.known_as);
    return call.known_as;
  }
  for (const auto& [number, live] : state.ledger.jobs()) {
    if (live.job.token == call.token && live.job.uid == caller.uid()) return number;
  }
  return state.store.number_for(caller.uid(), call.token);
}

Result<> check_fit(State& state, const Request& request) {
  if (request.nodes > 1)
    return fail("the request for {} nodes can never run: this queue has one machine", request.nodes);
  Result<> fits = sched::fits(request.resources, state.cards.node(), "this machine");
  if (fits || request.resources.gpus == 0) return fits;
  if (state.cards.node().cards.empty() && state.simulate.empty())
    fits.error().help = "to try berth on simulated cards, set BERTH_SIMULATE=4";
  state.cards.poll();  // So that a card which has only just appeared is there for the next attempt.
  return fits;
}

// What --exclusive stands for: all of the CPUs, and every card that suits the request.
Resources whole_machine(Resources resources, const sched::Node& node) {
  // The cards are counted for a request of several, which gets no MIG instance that it has not named.
  const std::uint32_t asked = std::exchange(resources.gpus, 2);
  resources.gpus = std::max(asked, static_cast<std::uint32_t>(sched::candidates_for(resources, node).size()));
  resources.gpu_share = 0;
  resources.cpus = node.cpus;
  return resources;
}

Result<> check_limits(const UserPolicy& policy, const JobRequest& request) {
  if (policy.max_time && request.time_limit > policy.max_time)
    return fail("the request for {} can never run: your max_time is {}",
                format_duration(request.time_limit.value_or(Seconds())), format_duration(*policy.max_time));
  if (request.resources.gpus > policy.max_gpus.value_or(UINT32_MAX))
    return fail("the request for {} can never run: your max_gpus is {}", count_of(request.resources.gpus, "GPU"),
                policy.max_gpus.value_or(0));
  if (policy.max_jobs == 0U) return fail("the request can never run: your max_jobs is 0");
  return {};
}

Result<std::vector<Dependency>> dependencies_of(State& state, const Caller& caller, const Request& request) {
  std::vector<Dependency> after = request.after;
  for (Dependency& dependency : after) {
    dependency.job = TRY(resolve(state, dependency.job));
    TRY(in_context("cannot depend on that", owner_of(state, dependency.job)));
  }
  if (!request.singleton) return after;
  for (const auto& [number, live] : state.ledger.jobs()) {
    if (live.job.uid == caller.uid() && live.job.request.name == request.name)
      after.push_back({.kind = Dependency::Kind::kAny, .job = {.number = number}});
  }
  if (after.size() > kMostDependencies) return fail("more than {} earlier jobs have this name", kMostDependencies);
  return after;
}

Result<std::uint64_t> requeue(State& state, const Caller& caller, const JobId& id) {
  if (!state.ledger.is_live(id)) return fail("job {} has ended, and its script is no longer kept", to_string(id));
  const Job& job = state.ledger.job_of(id);
  if (job.client) return fail("job {} cannot be requeued: it runs attached", to_string(id));
  if (job.request.requeue == Requeue::kNever)
    return fail("job {} cannot be requeued: it has --no-requeue", to_string(id));
  return state.dispatcher.requeue(id, state.name_of(caller.uid()));
}

Result<std::uint64_t> send_signal(State& state, const Change& call, const JobId& id) {
  if (!state.ledger.is_live(id)) return fail("job {} has ended", to_string(id));
  if (call.signal < 1 || call.signal > 64) return bad_input("{} is not a signal", call.signal);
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

}  // namespace

Result<JobRequest> admit(State& state, const Caller& caller, const Request& asked) {
  TRY(check_fit(state, asked));
  JobRequest request{.name = asked.name,
                     .resources = asked.resources,
                     .time_limit = asked.time_limit,
                     .array = asked.array,
                     .begin = asked.begin,
                     .priority = asked.priority,
                     .requeue = asked.requeue,
                     .labels = asked.labels};
  if (asked.exclusive) request.resources = whole_machine(asked.resources, state.cards.node());
  const UserPolicy& policy = state.settings.policy.of(state.name_of(caller.uid()));
  if (!request.time_limit) request.time_limit = policy.default_time ? policy.default_time : policy.max_time;
  if (Result<> allowed = check_limits(policy, request); !allowed) {
    allowed.error().help =
        fmt::format("that {} set in {}", state.settings_review.is_stale() ? "was, when the daemon started," : "is",
                    state.home.settings_file());
    return Failure(std::move(allowed.error()));
  }
  if (asked.warning && !request.time_limit && request.labels.empty())
    return bad_input("--signal needs a time limit").help("add --time");
  return request;
}

Result<JobNumber> submit(State& state, const Caller& caller, Submit call) {
  if (call.repeat) {
    if (const std::optional<JobNumber> number = TRY(find_earlier_copy(state, caller, call))) return *number;
  }
  Request& request = call.request;
  TRY(validate(request, call.work));
  const bool attached = call.attachment != Attachment::kNone;
  if (attached && request.array) return bad_input("an array cannot run attached").help("use `berth submit --array`");
  if (attached && request.begin)
    return bad_input("a job that runs attached cannot wait for a time").help("use `berth submit --begin`");
  JobRequest admitted = TRY(admit(state, caller, request));
  const auto waiting = state.ledger.waiting_by_user().find(caller.uid());
  const std::uint64_t tasks = request.array ? count_indices(request.array->ranges) : 1;
  if (waiting != state.ledger.waiting_by_user().end() && waiting->second + tasks > kMostWaitingPerUser) {
    return fail("you have {} tasks waiting, and the limit is {}", waiting->second, kMostWaitingPerUser);
  }

  Job job{.token = call.token,
          .uid = caller.uid(),
          .gid = caller.peer.credentials.gid,
          .user = state.name_of(caller.uid()),
          .submitted = state.clock.now(),
          .request = std::move(admitted),
          .numbers_tasks = request.array && call.work.slurm_variables};
  job.after = TRY(dependencies_of(state, caller, request));
  if (attached) {
    job.client = sys::identify(caller.peer.pid);
    job.client_boot = state.boot;
  }
  const std::string folder =
      request.folder.empty() ? call.work.submit_folder : sys::resolve_path(call.work.submit_folder, request.folder);
  const std::string payload = encode(Payload{.owner = caller.peer.credentials,
                                             .work = std::move(call.work),
                                             .streams = std::move(request.streams),
                                             .folder = folder,
                                             .cpus_per_task = request.cpus_per_task,
                                             .attachment = call.attachment,
                                             .warning = request.warning});
  // The payload stays on disk. The rest is in memory, which is scarcer, and there a dependency takes several tree
  // nodes.
  job.footprint = payload.size() + (8 * encode(job).size()) + (kKiB * job.after.size());
  if (state.ledger.footprint_of(caller.uid()) + job.footprint > state.settings.room_per_user) {
    return fail("your jobs in the queue would take more than {}, which is room_per_user",
                format_size(state.settings.room_per_user))
        .help("an array keeps its script and environment only once");
  }
  return state.ledger.add(std::move(job), payload, {.is_held = request.hold});
}

Changed change(State& state, const Caller& caller, const Change& call) {
  constexpr std::size_t kMostRemarks = 100;
  state.dispatcher.take_reports();
  std::vector<JobId> ids = call.jobs;
  for (auto at = state.ledger.jobs().begin(); call.all_mine && at != state.ledger.jobs().end(); ++at) {
    const JobId id{.number = at->first};
    if (at->second.job.uid == caller.uid() && (call.action == JobAction::kCancel || state.ledger.is_waiting(id)))
      ids.push_back(id);
  }
  Changed changed;
  for (const JobId& id : ids) {
    const Result<std::uint64_t> result = change_one(state, caller, call, id, changed.notices);
    changed.tasks += result.value_or(0);
    if (!result && changed.refusals.size() < kMostRemarks) changed.refusals.push_back({result.error()});
    if (changed.notices.size() > kMostRemarks) changed.notices.pop_back();
  }
  return changed;
}

Result<> forget(State& state, const Caller& caller, const Forget& call) {
  if (caller.uid() != ::geteuid()) return fail("only {} may prune this queue", state.name_of(::geteuid()));
  state.store.forget(call.before, state.ledger.last_number());
  return {};
}

Result<> set_drained(State& state, const Caller& caller, const SetDrained& call) {
  if (caller.uid() != ::geteuid())
    return fail("permission denied: only {} may drain and resume this queue's cards", state.name_of(::geteuid()));
  if (call.uuid.empty() || std::ranges::count(state.cards.node().cards, call.uuid, &Gpu::uuid) == 0)
    return fail("this queue knows no card by the UUID {}", quote(call.uuid));
  if (!call.reason) return state.health.resume(call.uuid);
  return state.health.drain(call.uuid,
                            {.time = sys::now(), .user = state.name_of(caller.uid()), .reason = *call.reason});
}

}  // namespace berth::queue
