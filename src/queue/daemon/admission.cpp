#include "queue/daemon/admission.h"

#include <algorithm>
#include <set>
#include <utility>

#include "queue/daemon/reports.h"
#include "queue/daemon/validation.h"
#include "sched/booking.h"
#include "sched/fit.h"
#include "sched/placement.h"
#include "sys/files.h"

namespace berth::queue {
namespace {

// What --exclusive stands for: all of the CPUs, and every card that suits the request.
Resources whole_machine(Resources resources, const sched::Node& node) {
  // The cards are counted for a request of several, which gets no MIG instance that it has not named.
  const std::uint32_t asked = std::exchange(resources.gpus, 2);
  resources.gpu_share_part = {};
  std::size_t cards = sched::candidates_for(resources, node).size();
  if (cards == 0) cards = sched::candidates_for(resources, sched::without_drains(node)).size();
  resources.gpus = std::max(asked, static_cast<std::uint32_t>(cards));
  resources.gpu_share = 0;
  resources.cpus = node.cpus;
  return resources;
}

// The sizes of the cards that could run the request, the smallest first.
std::set<Bytes> card_sizes_for(const Resources& resources, const sched::Node& node) {
  std::set<Bytes> sizes;
  const sched::Node resumed = sched::without_drains(node);
  for (const std::size_t card : sched::candidates_for(resources, resumed)) {
    if (const std::optional<Bytes> size = nominal_memory(node.cards[card])) sizes.insert(*size);
  }
  return sizes;
}

// The most cards that reservations keep for the user at one time, now or later.
std::uint32_t most_reserved_for(const State& state, uid_t user) {
  std::size_t most = 0;
  const std::vector<AdvanceReservation> all = state.ledger.calendar().current(state.clock.now());
  for (const AdvanceReservation& latest : all) {
    std::size_t cards = 0;
    for (const AdvanceReservation& each : all) {
      if (each.uid == user && each.from <= latest.from && latest.from < each.until) cards += each.cards.size();
    }
    most = std::max(most, cards);
  }
  return static_cast<std::uint32_t>(most);
}

Failure over_limit(const State& state, Failure failure) {
  return std::move(failure).help(fmt::format("that {} set in {}",
                                             state.settings_review.is_stale() ? "was, when the daemon started," : "is",
                                             state.home.settings_file()));
}

}  // namespace

// A request that any card may run can count on no more than that part of the smallest.
Resources with_share_as_size(Resources resources, const sched::Node& node) {
  const Fraction part = std::exchange(resources.gpu_share_part, {});
  if (part == Fraction()) return resources;
  resources.gpu_share = 1;  // Only cards whose size is known suit a share.
  if (const std::set<Bytes> sizes = card_sizes_for(resources, node); !sizes.empty())
    resources.gpu_share = std::max(kMiB, *sizes.begin() / kMiB * part.millionths / Fraction::kWhole * kMiB);
  return resources;
}

Strings remarks_on_admission(const State& state, const JobRequest& admitted, const Resources& asked) {
  const sched::Node& node = state.cards.node();
  Strings remarks;
  if (asked.gpu_share_part != Fraction() && admitted.resources.gpu_share > 0 &&
      card_sizes_for(admitted.resources, node).size() > 1)
    remarks.push_back(
        fmt::format("the cards differ in size, so the share is {}, its part of the smallest; --gpu-type chooses",
                    format_size(admitted.resources.gpu_share)));
  if (!sched::fits(admitted.resources, node, ""))
    remarks.emplace_back("it needs cards that are drained, and waits until they are back in service");
  return remarks;
}

Result<> check_fit(State& state, const Request& request) {
  if (request.nodes > 1)
    return fail("the request for {} nodes can never run: this queue has one machine", request.nodes);
  const sched::Node& node = state.cards.node();
  const Resources resources = with_share_as_size(request.resources, node);
  Result<> fits = sched::fits(resources, node, "this machine");
  if (fits || resources.gpus == 0) return fits;
  if (sched::fits(resources, sched::without_drains(node), "")) return {};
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

Result<> check_gpu_limit(State& state, uid_t user, const JobRequest& request, bool is_attached) {
  const UserPolicy& policy = state.settings.policy.of(state.name_of(user));
  if (!policy.max_gpus || preemptible_of(request, is_attached, policy) != Preemptible::kNever) return {};
  const UserPolicy at_best{.max_gpus = std::max(*policy.max_gpus, most_reserved_for(state, user))};
  const double gpus = sched::least_gpus(request.resources, sched::without_drains(state.cards.node()));
  if (sched::Holding().has_room_for(gpus, at_best)) return {};
  Result<> refusal = over_limit(state, fail("the request for {} can never run: your max_gpus is {}",
                                            count_of(request.resources.gpus, "GPU"), *policy.max_gpus));
  refusal.error().help += "; with --preemptible it can run on cards that are idle";
  return refusal;
}

JobRequest job_request_of(const State& state, const Request& asked) {
  return {.name = asked.name,
          .resources = asked.exclusive ? whole_machine(asked.resources, state.cards.node())
                                       : with_share_as_size(asked.resources, state.cards.node()),
          .time_limit = asked.time_limit,
          .array = asked.array,
          .begin = asked.begin,
          .priority = asked.priority,
          .requeue = asked.requeue,
          .labels = asked.labels,
          .singleton = asked.singleton,
          .notice_events = asked.notices.events(),
          .preemptible = asked.preemptible};
}

Result<> check_warning(const Request& asked, const JobRequest& request, Preemptible preemptible) {
  if (!asked.warning || request.time_limit || preemptible != Preemptible::kNever || !request.labels.empty()) return {};
  return bad_input("--signal needs a time limit").help("add --time");
}

Result<JobRequest> admit(State& state, const Caller& caller, const Request& asked, bool is_attached) {
  TRY(check_fit(state, asked));
  JobRequest request = job_request_of(state, asked);
  const std::string& user = state.name_of(caller.uid());
  const UserPolicy& policy = state.settings.policy.of(user);
  if (!request.time_limit) request.time_limit = policy.default_time ? policy.default_time : policy.max_time;
  TRY(check_time_limit(state, user, request.time_limit));
  TRY(check_gpu_limit(state, caller.uid(), request, is_attached));
  if (policy.max_jobs == 0U) return over_limit(state, fail("the request can never run: your max_jobs is 0"));
  TRY(check_warning(asked, request, preemptible_of(request, is_attached, policy)));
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
