#include "queue/daemon/commands.h"

#include "queue/daemon/reports.h"
#include "queue/daemon/validation.h"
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

Result<std::vector<Dependency>> dependencies_of(State& state, const Request& request) {
  std::vector<Dependency> after = request.after;
  for (Dependency& dependency : after) {
    dependency.job = TRY(resolve(state, dependency.job));
    TRY(in_context("cannot depend on that", owner_of(state, dependency.job)));
  }
  return after;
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
                     .labels = asked.labels,
                     .singleton = asked.singleton};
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
  job.after = TRY(dependencies_of(state, request));
  if (attached) {
    job.client = sys::identify(caller.peer.pid);
    job.client_boot = state.boot;
  }
  const std::string folder =
      request.folder.empty() ? call.work.submit_folder : sys::resolve_path(call.work.submit_folder, request.folder);
  const Payload unpacked{.owner = caller.peer.credentials,
                         .work = std::move(call.work),
                         .streams = std::move(request.streams),
                         .folder = folder,
                         .cpus_per_task = request.cpus_per_task,
                         .attachment = call.attachment,
                         .warning = request.warning};
  job.number = state.ledger.last_number() + 1;  // The length of a file's name can depend on it.
  TRY(validate_payload(job, unpacked));
  const std::string payload = encode(unpacked);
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
