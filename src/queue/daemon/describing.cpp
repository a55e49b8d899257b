#include <algorithm>

#include "queue/daemon/reports.h"

namespace berth::queue {
namespace {

JobView view_of(const Task& task) {
  return {.id = task.id,
          .own_number = task.own_number,
          .uid = task.uid,
          .gid = task.gid,
          .record = task.record,
          .resources = task.resources,
          .time_limit = task.time_limit,
          .output = task.output,
          .labels = task.labels};
}

void add_waiting_views(const State& state, const LiveJob& live, const std::optional<std::uint32_t>& only,
                       const Outlook& outlook, std::vector<JobView>& views) {
  const Job& job = live.job;
  for (const Indices* const all : {&live.waiting, &live.held}) {
    if (only ? !job.array || !all->contains(*only) : all->empty()) continue;
    // An attempt is each task's own, so one that waits to run again has a row to itself.
    Indices fresh = only ? Indices{*only} : *all;
    std::vector<Indices> groups;
    for (const Restart& restart : job.restarts) {
      if (fresh.erase(restart.task) > 0) groups.push_back({restart.task});
    }
    if (!fresh.empty()) groups.push_back(std::move(fresh));
    for (const Indices& group : groups) {
      JobView& view = views.emplace_back(view_of(state.ledger.new_task(job, *group.begin())));
      if (job.array && (!only && job.restarts_of(*group.begin()) == 0))
        std::tie(view.id.task, view.tasks) = std::pair(std::nullopt, compress(group));
      view.record.outcome.state = JobState::kPending;
      view.reason = all == &live.held ? "JobHeldUser" : reason_for(state, live, outlook);
      view.expected_start = all == &live.held ? std::nullopt : outlook.start_of(job);
    }
  }
}

void add_live_views(const State& state, const JobId& id, const Outlook& outlook, std::vector<JobView>& views) {
  const LiveJob* const live = state.ledger.find(id.number);
  if (live == nullptr) return;
  const std::size_t first = views.size();
  add_waiting_views(state, *live, id.task, outlook, views);
  for (const JobId& task : state.ledger.running_under(id)) views.push_back(view_of(state.ledger.running().at(task)));
  for (JobView& view : std::span(views).subspan(first)) {
    view.throttle = live->job.array.value_or(Array()).throttle;
    view.after = live->job.after;
    view.may_requeue = live->job.requeue != Requeue::kNever && !live->job.client;
  }
}

}  // namespace

Result<JobId> resolve(State& state, const JobId& id) {
  const std::map<JobNumber, LiveJob>& jobs = state.ledger.jobs();
  if (id.task || jobs.contains(id.number)) return id;
  const auto next = jobs.upper_bound(id.number);
  if (const Job* const job = next == jobs.begin() ? nullptr : &std::prev(next)->second.job;
      job != nullptr && id.number <= job->last_number())
    return job->task_id(static_cast<std::uint32_t>(job->lowest_index() + id.number - job->number - 1));
  const std::optional<Task> last = TRY(state.store.last_task_before(id.number));
  if (!last || last->own_number < id.number || last->own_number - id.number > last->id.task) return id;
  return JobId{.number = last->id.number,
               .task = last->id.task.value_or(0) - static_cast<std::uint32_t>(last->own_number - id.number)};
}

// A page is bounded in the work that it takes, and so may be empty.
Result<ViewPage> report(State& state, const Caller& /*caller*/, const Describe& call) {
  constexpr std::size_t kMostViews = 1000;
  const Outlook outlook(state);
  ViewPage page;
  const JobId only = TRY(resolve(state, call.job.value_or(JobId())));
  if (call.of_ended) {
    const Store::Scan scan =
        TRY(state.store.ended_tasks(call.job ? std::optional(only) : std::nullopt, call.after, call.since, kMostViews));
    for (const Task& task : scan.tasks) page.views.push_back(view_of(task));
    page.next = scan.next;
  } else if (call.job) {
    add_live_views(state, only, outlook, page.views);
  } else {
    const std::map<JobNumber, LiveJob>& jobs = state.ledger.jobs();
    for (auto at = jobs.upper_bound(call.after.number); at != jobs.end() && !page.next; ++at) {
      add_live_views(state, {.number = at->first}, outlook, page.views);
      if (page.views.size() >= kMostViews) page.next = {.number = at->first};
    }
  }
  return page;
}

}  // namespace berth::queue
