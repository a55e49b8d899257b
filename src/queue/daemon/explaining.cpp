#include <algorithm>

#include "queue/daemon/admission.h"
#include "queue/daemon/explaining_ended.h"
#include "queue/daemon/explaining_order.h"
#include "queue/daemon/explaining_running.h"
#include "queue/daemon/reports.h"

namespace berth::queue {
namespace {

using Verdict = Explanation::Verdict;

std::string obstacle_of_card(const GpuStatus& status, const Resources& wanted, bool has_room, bool is_barred) {
  if (!status.gpu.usable()) return "is " + status.describe_state();
  if (!is_of_type(status.gpu.model, wanted.gpu_type)) return "is not of type " + wanted.gpu_type;
  const Bytes size = std::max(wanted.gpu_memory, wanted.gpu_share);
  if (nominal_memory(status.gpu).value_or(0) < size) return "is not known to have " + format_size(size);
  if (!sched::suits(status.gpu, wanted)) return "is given only to a request for its type";
  if (!has_room || status.occupancy() == Occupancy::kOtherQueue) return "is " + status.describe_state();
  return is_barred ? "is reserved" : "";
}

// What the request could have of what is there, as options. Empty if it wants GPUs and could have none.
std::string cut_down(const Resources& wanted, std::size_t cards, std::uint32_t cpus, Bytes memory) {
  if ((wanted.gpus > 0 && cards == 0) || (wanted.counted_cpus() > 0 && cpus == 0) ||
      (wanted.memory > 0 && memory < kMiB))
    return "";
  Strings options = {fmt::format("--gpus {}", std::min<std::size_t>(wanted.gpus, cards))};
  if (!wanted.gpu_type.empty()) options.push_back("--gpu-type " + wanted.gpu_type);
  if (wanted.gpu_memory > 0) options.push_back(fmt::format("--gpu-mem {}M", wanted.gpu_memory / kMiB));
  if (wanted.cpus > 0) options.push_back(fmt::format("--cpus {}", std::min(wanted.cpus, cpus)));
  if (wanted.memory > 0) options.push_back(fmt::format("--mem {}M", std::min(wanted.memory, memory) / kMiB));
  return join(options, " ");
}

Explanation refusal_of(Resources wanted, const sched::Node& node, const Error& error) {
  const auto suitable = [&] {
    return static_cast<std::size_t>(
        std::ranges::count_if(node.cards, [&](const Gpu& card) { return sched::suits(card, wanted); }));
  };
  if (suitable() == 0) wanted.gpu_memory = 0;
  if (suitable() == 0) wanted.gpu_type.clear();
  // A size on a GPU with unified memory counts against the host's memory, and may be what does not fit.
  const auto is_discrete = [&](const Gpu& card) { return sched::suits(card, wanted) && !card.has_unified_memory; };
  const auto discrete = static_cast<std::size_t>(std::ranges::count_if(node.cards, is_discrete));
  if (discrete < suitable() && !sched::is_enough_memory(node.memory, wanted, discrete)) wanted.gpu_memory = 0;
  return {.verdict = Verdict::kCannotRun,
          .summary = error.message,
          .nearest = cut_down(wanted, suitable(), node.cpus, node.memory)};
}

// `ready` is how many of the cards that suit the request are free.
Strings shortages(const Resources& wanted, std::size_t ready, const sched::Room& free, const sched::Node& node) {
  Strings lacks;
  if (ready < wanted.gpus)
    lacks.push_back(fmt::format("{} of the GPUs that suit {} free", ready, ready == 1 ? "is" : "are"));
  if (free.cpus < wanted.counted_cpus()) lacks.push_back(fmt::format("{} of {} CPUs are free", free.cpus, node.cpus));
  if (free.memory < wanted.memory) lacks.push_back(fmt::format("{} of memory is free", format_size(free.memory)));
  return lacks;
}

// It is empty for a request that would simply borrow cards.
Strings limit_in_words(State& state, const sched::Waiting& own, sched::Limit limit) {
  const bool borrows = own.preemptible == Preemptible::kPastGpuLimit && limit == sched::Limit::kGpus && own.job == 0;
  if (limit == sched::Limit::kNone || borrows) return {};
  return {fmt::format("{} is at the {} of berth.toml", state.name_of(own.user),
                      limit == sched::Limit::kGpus ? "max_gpus" : "max_jobs")};
}

Explanation explain_resources(State& state, const sched::Waiting& own, const std::string& subject,
                              const Forecast& forecast) {
  const Resources& wanted = own.resources;
  const sched::Node& node = state.cards.node();
  const sched::Scheduler& scheduler = state.ledger.scheduler();
  const sched::Situation& situation = forecast.situation();
  const bool is_preemptible = own.preemptible == Preemptible::kAlways;
  const sched::Room free = is_preemptible ? situation.room() : situation.for_ordinary_jobs().room();
  const Result<> fit = sched::fits(wanted, node, "this machine");
  Explanation answer = fit ? Explanation{.verdict = Verdict::kWaits} : refusal_of(wanted, node, fit.error());
  std::size_t ready = 0;
  std::size_t ready_and_discrete = 0;
  for (const GpuStatus& card : wanted.gpus > 0 ? card_states(state) : std::vector<GpuStatus>()) {
    const std::size_t position = answer.rows.size();
    const bool is_barred = std::ranges::any_of(situation.windows, [&](const sched::Window& window) {
      return window.has(position) && scheduler.is_barred(window, own, is_preemptible, situation.now, situation.notice);
    });
    answer.rows.push_back({.subject = name_cards({card.gpu}),
                           .has = card.gpu.model,
                           .lacks = obstacle_of_card(card, wanted, free.has_card_for(position, wanted), is_barred)});
    if (!answer.rows.back().lacks.empty()) continue;
    ++ready;
    if (!card.gpu.has_unified_memory) ++ready_and_discrete;
  }
  if (!fit) return answer;
  Strings lacks = shortages(wanted, ready, free, node);
  append(lacks, reservations_in_the_way(state, own, situation));
  const bool lacks_unified_memory = ready >= wanted.gpus && free.memory >= wanted.memory &&
                                    !sched::is_enough_memory(free.memory, wanted, ready_and_discrete);
  if (lacks_unified_memory)
    lacks.push_back(fmt::format("the GPU's memory is the host's, of which {} is free", format_size(free.memory)));
  const std::string ahead = job_ahead(state, own);
  if (!ahead.empty()) lacks.push_back(ahead);
  const sched::Limit limit = scheduler.limit_on(own, situation);
  append(lacks, limit_in_words(state, own, limit));
  if (lacks.empty() && state.ledger.find(own.job) != nullptr && state.dispatcher.obstacle().empty())
    lacks.emplace_back("what is free is set aside for jobs that go first");
  if (!state.dispatcher.obstacle().empty()) lacks.push_back("no job can start: " + state.dispatcher.obstacle());
  if (lacks.empty()) {
    const bool preempts = !sched::has_room(wanted, sched::candidates_for(wanted, node), situation.room(), node);
    return {.verdict = Verdict::kCanRun,
            .summary = subject + (preempts ? " can start once preemptible jobs have given way" : " can start now"),
            .rows = answer.rows};
  }
  answer.summary = fmt::format("{} waits for {}: {}", subject, describe_resources(wanted), join(lacks, "; "));
  answer.notes = notes_on_order(state, own, situation);
  if (ahead.empty() && limit == sched::Limit::kNone && state.dispatcher.obstacle().empty() && !lacks_unified_memory)
    answer.nearest = cut_down(wanted, ready, free.cpus, free.memory);
  return answer;
}

Explanation explain_waiting(State& state, const LiveJob& live, const JobId& id) {
  const std::string name = "job " + to_string(id);
  const Forecast forecast(state);
  const std::optional<WaitReason> reason = reason_for(state, live, forecast);
  const auto waits = [&](const std::string& why, std::string help) {
    return Explanation{.verdict = Verdict::kWaits, .summary = name + " " + why, .help = std::move(help)};
  };
  if (!reason || (id.task && live.held.contains(*id.task)))
    return waits("is held", fmt::format("`berth release {}` lets it start", to_string(id)));
  if (reason == WaitReason::kDependency) {
    Strings others;
    for (const Dependency& each : state.ledger.unmet_dependencies(live.job)) others.push_back(to_string(each.job));
    return waits("waits for job " + shorten(join(others, ", "), 200),
                 fmt::format("`berth why {}` says how that stands", others.front()));
  }
  if (reason == WaitReason::kArrayThrottle)
    return waits(
        fmt::format("waits because {} of its tasks are running, the most that its --array allows", live.running), "");
  if (reason == WaitReason::kReconnecting)
    return waits("waits for its `berth run` to connect again, after a restart of the daemon", "");
  const std::optional<Time> start = forecast.start_of(live.job);
  if (reason == WaitReason::kBeginTime) return waits("waits until " + format_local(start.value_or(Time())), "");
  const sched::Waiting own = state.ledger.as_waiting(live);
  if (const std::string tasks = tasks_giving_way(state, own, forecast.situation()); !tasks.empty())
    return waits("waits for " + tasks, "");
  Explanation answer = explain_resources(state, own, name, forecast);
  if (answer.verdict == Verdict::kCannotRun &&
      sched::fits(own.resources, sched::without_drains(state.cards.node()), "")) {
    answer.verdict = Verdict::kWaits;
    answer.summary = name + " waits for drained cards to be put back into service";
    answer.help = "`berth resume` puts a card back";
  }
  if (const std::uint32_t times = live.job.past_of(id.task.value_or(*live.waiting.begin())).preemptions; times > 0)
    answer.notes.push_back(fmt::format("it has been preempted {}, and `berth history {}` says for what",
                                       times == 1 ? "once" : count_of(times, "time"), id.number));
  if (start)
    answer.notes.push_back("if every job runs to its time limit and no more come, it starts at " +
                           format_local(*start));
  return answer;
}

}  // namespace

Result<Explanation> report(State& state, const Caller& caller, const Explain& call) {
  if (!call.job) {
    const Request request{.resources = with_share_as_size(call.resources, state.cards.node()),
                          .time_limit = call.time_limit,
                          .exclusive = call.exclusive,
                          .preemptible = call.preemptible};
    const Result<JobRequest> admitted = admit(state, caller, request, false);
    if (!admitted && sched::fits(request.resources, state.cards.node(), ""))
      return Explanation{
          .verdict = Verdict::kCannotRun, .summary = admitted.error().message, .help = admitted.error().help};
    LiveJob as_job{.job = {.uid = caller.uid(), .user = state.name_of(caller.uid())}};
    as_job.job.request = admitted.value_or(JobRequest{.resources = request.resources});
    return explain_resources(state, state.ledger.as_waiting(as_job), "the request", Forecast(state));
  }
  const JobId id = TRY(resolve(state, *call.job));
  TRY(owner_of(state, id));
  if (state.ledger.is_waiting(id)) return explain_waiting(state, *state.ledger.find(id.number), id);
  if (const std::vector<JobId> running = state.ledger.running_under(id); !running.empty())
    return explain_running(state.ledger.running().at(running.front()), state.supervisors.attempt_of(running.front()));
  const Tally tally = TRY(state.store.tally(id));
  if (tally.examples.empty())
    return Explanation{.verdict = Verdict::kCompleted, .summary = fmt::format("job {} completed", to_string(id))};
  return explain_failure(state, tally.examples.front());
}

}  // namespace berth::queue
