#include "queue/daemon/commands.h"

#include "queue/daemon/admission.h"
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

}  // namespace

Result<JobNumber> submit(State& state, const Caller& caller, Submit call) {
  if (call.repeat) {
    if (const std::optional<JobNumber> number = TRY(find_earlier_copy(state, caller, call))) return *number;
  }
  Request& request = call.request;
  const bool attached = call.attachment != Attachment::kNone;
  if (attached && request.array) return bad_input("an array cannot run attached").help("use `berth submit --array`");
  if (attached && request.begin)
    return bad_input("a job that runs attached cannot wait for a time").help("use `berth submit --begin`");
  JobRequest admitted = TRY(admit(state, caller, request, attached));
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
  Payload unpacked{.owner = caller.peer.credentials, .work = std::move(call.work), .attachment = call.attachment};
  pack_request(request, unpacked);
  job.number = state.ledger.last_number() + 1;  // The length of a file's name can depend on it.
  const std::string payload = TRY(encode_within_room(state, job, unpacked));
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

Result<Entering> enter(State& state, const Caller& caller, const Enter& call) {
  const JobId named = TRY(resolve(state, call.task));
  const Owner owner = TRY(owner_of(state, named));
  TRY(may_touch(state, caller, named, owner));
  const std::vector<JobId> running = state.ledger.running_under(named);
  if (running.empty())
    return fail("job {} {}", to_string(named), state.ledger.is_live(named) ? "has not started" : "has ended");
  if (running.front() != named)
    return bad_input("job {} is an array", named.number)
        .help(fmt::format("name one of its running tasks, such as {}", to_string(running.front())));
  if (state.ledger.running().at(named).placement.generation == 0)
    return fail("job {} was started before berth was upgraded, and its supervisor cannot let anybody in",
                to_string(named));
  state.supervisors.send_guest(named, call.ticket);
  return Entering{.task = named, .uid = owner.uid};
}

}  // namespace berth::queue
