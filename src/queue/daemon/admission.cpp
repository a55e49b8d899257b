#include "queue/daemon/admission.h"

#include <algorithm>
#include <utility>

#include "queue/daemon/reports.h"
#include "queue/daemon/validation.h"
#include "sched/fit.h"
#include "sched/placement.h"
#include "sys/files.h"

namespace berth::queue {
namespace {

// What --exclusive stands for: all of the CPUs, and every card that suits the request.
Resources whole_machine(Resources resources, const sched::Node& node) {
  // The cards are counted for a request of several, which gets no MIG instance that it has not named.
  const std::uint32_t asked = std::exchange(resources.gpus, 2);
  resources.gpus = std::max(asked, static_cast<std::uint32_t>(sched::candidates_for(resources, node).size()));
  resources.gpu_share = 0;
  resources.cpus = node.cpus;
  return resources;
}

Failure over_limit(const State& state, Failure failure) {
  return std::move(failure).help(fmt::format("that {} set in {}",
                                             state.settings_review.is_stale() ? "was, when the daemon started," : "is",
                                             state.home.settings_file()));
}

}  // namespace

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

Result<> check_time_limit(const State& state, const std::string& user, std::optional<Seconds> time_limit) {
  const std::optional<Seconds> most = state.settings.policy.of(user).max_time;
  if (!most || (time_limit && time_limit <= most)) return {};
  return over_limit(state, fail("the request for {} can never run: your max_time is {}",
                                time_limit ? format_duration(*time_limit) : "unlimited time", format_duration(*most)));
}

Result<> check_gpu_limit(const State& state, const std::string& user, std::uint32_t gpus) {
  const std::optional<std::uint32_t> most = state.settings.policy.of(user).max_gpus;
  if (!most || gpus <= *most) return {};
  return over_limit(state, fail("the request for {} can never run: your max_gpus is {}", count_of(gpus, "GPU"), *most));
}

JobRequest job_request_of(const State& state, const Request& asked) {
  return {.name = asked.name,
          .resources = asked.exclusive ? whole_machine(asked.resources, state.cards.node()) : asked.resources,
          .time_limit = asked.time_limit,
          .array = asked.array,
          .begin = asked.begin,
          .priority = asked.priority,
          .requeue = asked.requeue,
          .labels = asked.labels,
          .singleton = asked.singleton,
          .notice_events = asked.notices.events()};
}

Result<JobRequest> admit(State& state, const Caller& caller, const Request& asked) {
  TRY(check_fit(state, asked));
  JobRequest request = job_request_of(state, asked);
  const std::string& user = state.name_of(caller.uid());
  const UserPolicy& policy = state.settings.policy.of(user);
  if (!request.time_limit) request.time_limit = policy.default_time ? policy.default_time : policy.max_time;
  TRY(check_time_limit(state, user, request.time_limit));
  TRY(check_gpu_limit(state, user, request.resources.gpus));
  if (policy.max_jobs == 0U) return over_limit(state, fail("the request can never run: your max_jobs is 0"));
  if (asked.warning && !request.time_limit && request.labels.empty())
    return bad_input("--signal needs a time limit").help("add --time");
  return request;
}

Result<std::vector<Dependency>> dependencies_of(State& state, const Request& request) {
  std::vector<Dependency> after = request.after;
  for (Dependency& dependency : after) {
    dependency.job = TRY(resolve(state, dependency.job));
    TRY(in_context("cannot depend on that", owner_of(state, dependency.job)));
  }
  return after;
}

void pack_request(const Request& request, Payload& payload) {
  const std::string& here = payload.work.submit_folder;
  payload.streams = request.streams;
  payload.folder = request.folder.empty() ? here : sys::resolve_path(here, request.folder);
  payload.cpus_per_task = request.cpus_per_task;
  payload.warning = request.warning;
  payload.notices = request.notices;
}

Result<std::string> encode_within_room(const State& state, Job& job, const Payload& payload) {
  TRY(validate_payload(job, payload));
  std::string encoded = encode(payload);
  const Bytes others = state.ledger.footprint_of(job.uid) - std::exchange(job.footprint, 0);
  // The payload stays on disk. The rest is in memory, which is scarcer, and there a dependency takes several tree
  // nodes.
  job.footprint = encoded.size() + (8 * encode(job).size()) + (kKiB * job.after.size());
  // The user's ended jobs make way by themselves.
  if (others + job.footprint > state.settings.room_per_user) {
    return fail("your jobs in the queue would take more than {}, which is room_per_user",
                format_size(state.settings.room_per_user))
        .help("an array keeps its script and environment only once");
  }
  return encoded;
}

}  // namespace berth::queue
