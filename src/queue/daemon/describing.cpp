#include <algorithm>
#include <iterator>

#include "queue/daemon/reports.h"

namespace berth::queue {
namespace {

JobView view_of(const StoredTask& task) {
  JobView view{.id = task.id,
               .own_number = task.own_number,
               .uid = task.uid,
               .gid = task.gid,
               .record = task.record,
               .resources = task.resources,
               .time_limit = task.time_limit,
               .output = task.placement.output,
               .labels = task.labels};
  // An earlier release stored a file's name at whatever length its pattern came to.
  if (view.output.size() > kLongestPath) view.output = shorten(view.output, kLongestName);
  return view;
}

// One page of the views of live jobs. A job's groups of waiting tasks come first, and then its single tasks in order.
class LivePage {
 public:
  explicit LivePage(const State& state) : state_(state), forecast_(state) {}

  // Adds the views that the id covers. With `after`, the page goes on from that single task.
  void add(const JobId& id, std::optional<std::uint32_t> after) {
    const LiveJob* const live = state_.ledger.find(id.number);
    if (live == nullptr || (id.task && !live->job.request.array)) return;
    // An attempt is each task's own, so one that waits to run again has a view to itself.
    Indices singles;
    for (const Restart& restart : live->job.restarts) singles.insert(restart.task);
    for (const JobId& task : state_.ledger.running_under(id)) singles.insert(task.task.value_or(0));
    if (id.task || !live->job.request.array) {
      singles = {id.task.value_or(0)};
    } else if (!after) {
      add_group(*live, live->waiting, singles);
      add_group(*live, live->held, singles);
    }
    for (auto next = after ? singles.upper_bound(*after) : singles.begin(); next != singles.end();) {
      const std::uint32_t index = *next++;
      add_single(*live, index);
      if (!is_full() || next == singles.end()) continue;
      page_.next = {.number = id.number, .task = index};
      return;
    }
    if (is_full()) page_.next = {.number = id.number};
  }

  [[nodiscard]] bool is_full() const { return size_ >= kMiB; }
  ViewPage take() && { return std::move(page_); }

 private:
  void add_group(const LiveJob& live, const Indices& tasks, const Indices& singles) {
    const bool has_singles = std::ranges::any_of(singles, [&](std::uint32_t index) { return tasks.contains(index); });
    Indices others;
    if (has_singles) std::ranges::set_difference(tasks, singles, std::inserter(others, others.end()));
    const Indices& group = has_singles ? others : tasks;
    if (group.empty()) return;
    JobView view = waiting_view(live, *group.begin());
    view.id.task.reset();
    view.tasks = compress(group);
    size_ += group.size();  // This stands for the time that it took to go through them.
    push(live, std::move(view));
  }

  void add_single(const LiveJob& live, std::uint32_t index) {
    const auto running = state_.ledger.running().find(live.job.task_id(index));
    if (running != state_.ledger.running().end()) {
      push(live, view_of(state_.ledger.row_for(running->second)));
    } else if (live.waiting.contains(index) || live.held.contains(index)) {
      push(live, waiting_view(live, index));
    }
  }

  [[nodiscard]] JobView waiting_view(const LiveJob& live, std::uint32_t index) const {
    JobView view = view_of(state_.ledger.row_for(live.job, index));
    view.record.outcome.state = JobState::kPending;
    std::optional<WaitReason> reason = WaitReason::kHeld;
    if (!live.held.contains(index)) {
      reason = reason_for(state_, live, forecast_);
      view.expected_start = forecast_.start_of(live.job);
    }
    if (reason) view.reason = to_string(*reason);
    return view;
  }

  void push(const LiveJob& live, JobView view) {
    if (live.job.request.array) view.throttle = live.job.request.array->throttle;
    view.after = state_.ledger.unmet_dependencies(live.job);
    view.may_requeue = live.job.request.requeue != Requeue::kNever && !live.job.client;
    // Users choose how long their jobs' descriptions are, and a page must fit in a frame.
    size_ += kKiB + view.labels.size() + view.record.steps.text().size() + view.output.size() +
             (16 * (view.after.size() + view.tasks.size()));
    page_.views.push_back(std::move(view));
  }

  const State& state_;
  Forecast forecast_;
  ViewPage page_;
  Bytes size_ = 0;
};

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
  constexpr std::size_t kMostViews = 150;  // Of 40 KiB each at worst, without their steps.
  const JobId only = TRY(resolve(state, call.job.value_or(JobId())));
  const std::set<uid_t> owners(call.owners.begin(), call.owners.end());
  if (call.of_ended) {
    const Store::Scan scan = TRY(state.store.ended_tasks(call.job ? std::optional(only) : std::nullopt, call.after,
                                                         call.since, kMostViews, owners));
    ViewPage page{.next = scan.next};
    Bytes size_of_steps = 0;
    for (const StoredTask& task : scan.tasks) {
      page.views.push_back(view_of(task));
      size_of_steps += task.record.steps.text().size();
      if (size_of_steps > 4 * kMiB) return ViewPage{.views = std::move(page.views), .next = task.id};
    }
    return page;
  }
  LivePage page(state);
  const std::map<JobNumber, LiveJob>& jobs = state.ledger.jobs();
  // If `after` names a task, the last page ended inside that job.
  auto next = call.after.task ? jobs.lower_bound(call.after.number) : jobs.upper_bound(call.after.number);
  if (call.job && next != jobs.end() && next->first < only.number) next = jobs.lower_bound(only.number);
  for (; next != jobs.end() && !page.is_full() && (!call.job || next->first == only.number); ++next) {
    if (!owners.empty() && !owners.contains(next->second.job.uid)) continue;
    page.add(call.job ? only : JobId{.number = next->first},
             next->first == call.after.number ? call.after.task : std::nullopt);
  }
  return std::move(page).take();
}

}  // namespace berth::queue
