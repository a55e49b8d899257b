#include <algorithm>

#include "queue/daemon/reports.h"

namespace berth::queue {
namespace {

JobView view_of(const StoredTask& task) {
  return {.id = task.id,
          .own_number = task.own_number,
          .uid = task.uid,
          .gid = task.gid,
          .record = task.record,
          .resources = task.resources,
          .time_limit = task.time_limit,
          .output = task.placement.output,
          .labels = task.labels};
}

// An attempt is each task's own, so one that waits to run again has a view to itself.
void add_waiting_views(const State& state, const Job& job, Indices indices, bool as_group,
                       std::vector<JobView>& views) {
  for (const Restart& restart : job.restarts) {
    if (indices.erase(restart.task) > 0) views.push_back(view_of(state.ledger.row_for(job, restart.task)));
  }
  if (indices.empty()) return;
  JobView& view = views.emplace_back(view_of(state.ledger.row_for(job, *indices.begin())));
  if (as_group) std::tie(view.id.task, view.tasks) = std::pair(std::nullopt, compress(indices));
}

// Users choose how long their jobs' descriptions are, and a page must fit in a frame.
std::size_t size_of(std::span<const JobView> views) {
  std::size_t size = 0;
  for (const JobView& view : views)
    size += kKiB + view.labels.size() + view.output.size() + (16 * (view.after.size() + view.tasks.size()));
  return size;
}

void add_live_views(const State& state, const JobId& id, const Forecast& forecast, std::vector<JobView>& views) {
  const LiveJob* const live = state.ledger.find(id.number);
  if (live == nullptr) return;
  const std::size_t first = views.size();
  for (const Indices* const all : {&live->waiting, &live->held}) {
    if (id.task && (!live->job.request.array || !all->contains(*id.task))) continue;
    const std::size_t start = views.size();
    add_waiting_views(state, live->job, id.task ? Indices{*id.task} : *all, live->job.request.array && !id.task, views);
    for (JobView& view : std::span(views).subspan(start)) {
      view.record.outcome.state = JobState::kPending;
      std::optional<WaitReason> reason = WaitReason::kHeld;
      if (all != &live->held) {
        reason = reason_for(state, *live, forecast);
        view.expected_start = forecast.start_of(live->job);
      }
      if (reason) view.reason = to_string(*reason);
    }
  }
  for (const JobId& task : state.ledger.running_under(id))
    views.push_back(view_of(state.ledger.row_for(state.ledger.running().at(task))));
  for (JobView& view : std::span(views).subspan(first)) {
    view.throttle = live->job.request.array.value_or(Array()).throttle;
    view.after = live->job.after;
    view.may_requeue = live->job.request.requeue != Requeue::kNever && !live->job.client;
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
  const std::optional<StoredTask> last = TRY(state.store.last_task_before(id.number));
  if (!last || last->own_number < id.number || last->own_number - id.number > last->id.task) return id;
  return JobId{.number = last->id.number,
               .task = last->id.task.value_or(0) - static_cast<std::uint32_t>(last->own_number - id.number)};
}

// A page is bounded in the work that it takes, and so may be empty.
Result<ViewPage> report(State& state, const Caller& /*caller*/, const Describe& call) {
  constexpr std::size_t kMostViews = 150;  // Of 32 KiB each, at worst.
  const Forecast forecast(state);
  ViewPage page;
  const JobId only = TRY(resolve(state, call.job.value_or(JobId())));
  if (call.of_ended) {
    const Store::Scan scan =
        TRY(state.store.ended_tasks(call.job ? std::optional(only) : std::nullopt, call.after, call.since, kMostViews));
    for (const StoredTask& task : scan.tasks) page.views.push_back(view_of(task));
    page.next = scan.next;
  } else if (call.job) {
    add_live_views(state, only, forecast, page.views);
  } else {
    const std::map<JobNumber, LiveJob>& jobs = state.ledger.jobs();
    std::size_t size = 0;
    for (auto at = jobs.upper_bound(call.after.number); at != jobs.end() && !page.next; ++at) {
      const std::size_t first = page.views.size();
      add_live_views(state, {.number = at->first}, forecast, page.views);
      size += size_of(std::span(page.views).subspan(first));
      if (size >= kMiB) page.next = {.number = at->first};
    }
  }
  return page;
}

}  // namespace berth::queue
