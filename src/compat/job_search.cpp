#include "compat/job_search.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <set>

#include "compat/commands.h"
#include "sys/users.h"

namespace berth::compat {
namespace {

using Place = std::pair<JobNumber, std::int64_t>;

Place place_of(const JobView& view) {
  return {view.id.number, view.tasks.empty() ? std::int64_t{view.id.task.value_or(0)} : INT64_MAX};
}

bool is_state_name(const std::string& name) {
  return parse_job_state(name).has_value() || is_among(lower(name),
                                                       "all pd r cd f ca to oom nf pr rq s bf dl cg cf completing "
                                                       "configuring stopped st resizing rs revoked rv special_exit se");
}

using ViewVisitor = std::function<void(JobView)>;

// Returns the live tasks of the next few jobs, in order. `after` moves on, and is nothing after the last.
Result<std::deque<JobView>> read_live_jobs(queue::Client& client, queue::Describe call, std::optional<JobId>& after) {
  std::deque<JobView> views;
  // A page that names a task as its `next` has ended inside a job.
  do {
    call.after = after.value_or(JobId());
    auto page = TRY(client.call<queue::ViewPage>(call));
    std::ranges::move(page.views, std::back_inserter(views));
    after = page.next;
  } while (after && after->task);
  std::ranges::stable_sort(views, {}, place_of);
  return views;
}

// Gives the ended tasks of the jobs that follow `after`, up to `last`.
Result<> read_ended_jobs(queue::Client& client, queue::Describe call, JobNumber after, JobNumber last,
                         const ViewVisitor& visit) {
  call.of_ended = true;
  std::optional<JobId> next = JobId();
  if (after > 0) next = {.number = after, .task = UINT32_MAX};
  while (next && next->number <= last) {
    call.after = *next;
    auto page = TRY(client.call<queue::ViewPage>(call));
    for (JobView& view : page.views) {
      if (view.id.number <= last) visit(std::move(view));
    }
    next = page.next;
  }
  return {};
}

// A task only ever goes from the live to the ended, unless it is requeued. Each stretch of jobs is read in that order,
// so none is missed, and of a task that is there twice the later word stands.
Result<> read_jobs(queue::Client& client, const std::optional<JobId>& id, const JobSearch& search,
                   const ViewVisitor& visit) {
  const queue::Describe call{.job = id, .since = search.ended_since.value_or(Time()), .owners = search.filter.owners()};
  for (std::optional<JobId> after = JobId(); after;) {
    const JobNumber done = after->number;
    std::deque<JobView> live = TRY(read_live_jobs(client, call, after));
    const auto take_ended = [&](JobView ended) {
      for (; !live.empty() && place_of(live.front()) <= place_of(ended); live.pop_front()) {
        if (place_of(live.front()) != place_of(ended)) visit(std::move(live.front()));
      }
      visit(std::move(ended));
    };
    const JobNumber last = after ? after->number : std::numeric_limits<JobNumber>::max();
    if (search.ended_since) TRY(read_ended_jobs(client, call, done, last, take_ended));
    for (JobView& view : live) visit(std::move(view));
  }
  return {};
}

// A task can be named twice: with its array, by its index, or by its own number, which follows its array's.
Result<> read_named_jobs(queue::Client& client, const JobSearch& search, const ViewVisitor& visit) {
  std::map<Place, JobView> single_tasks;
  const auto pass_on_single_tasks = [&] {
    for (auto& [place, view] : std::exchange(single_tasks, {})) visit(std::move(view));
  };
  JobNumber whole_job = 0;
  for (const JobId& id : std::set(search.ids.begin(), search.ids.end())) {
    TRY(read_jobs(client, id, search, [&](JobView view) {
      if (id.task || view.id.number != id.number) {
        if (view.id.number != whole_job) single_tasks.insert_or_assign(place_of(view), view);
        return;
      }
      pass_on_single_tasks();
      whole_job = id.number;
      visit(std::move(view));
    }));
  }
  pass_on_single_tasks();
  return {};
}

}  // namespace

Result<JobFilter> JobFilter::of(const Arguments& arguments) {
  JobFilter filter;
  filter.users_ = listed(arguments, "user users uid");
  if (arguments.has("me")) filter.users_.push_back(std::to_string(::geteuid()));
  filter.names_ = listed(arguments, "name jobname");
  filter.partitions_ = listed(arguments, "partition");
  filter.accounts_ = listed(arguments, "account accounts");
  filter.qualities_of_service_ = listed(arguments, "qos");
  filter.nodes_ = listed(arguments, "nodelist nodes");
  filter.states_ = listed(arguments, "state states");
  for (const std::string& state : filter.states_) {
    if (!is_state_name(state)) return fail("Invalid job state specified: {}", state);
  }
  return filter;
}

bool JobFilter::allows(const ListedJob& job) const {
  using Text = const std::string&;
  const auto any = [](const Strings& allowed, const auto& matches) {
    return allowed.empty() || std::ranges::any_of(allowed, matches);
  };
  const auto is_state = [&](Text name) {
    return same_but_for_case(name, "all") || same_but_for_case(name, job.state_name()) ||
           same_but_for_case(name, job.state_code());
  };
  return any(users_, [&](Text user) { return user == job.record().user || user == std::to_string(job.view.uid); }) &&
         any(names_, [&](Text name) { return name == job.record().name; }) &&
         any(partitions_, [&](Text name) { return std::ranges::count(split(job.partition(), ','), name) > 0; }) &&
         any(accounts_, [&](Text name) { return name == job.labels.account; }) &&
         any(qualities_of_service_, [&](Text name) { return name == job.labels.qos; }) &&
         any(nodes_, [&](Text name) { return name == job.node(); }) && any(states_, is_state);
}

std::vector<std::uint32_t> JobFilter::owners() const {
  constexpr std::size_t kMostWorthLookingUp = 100;
  if (users_.size() > kMostWorthLookingUp) return {};
  std::vector<std::uint32_t> owners;
  for (const std::string& user : users_) {
    const std::optional<uid_t> uid = is_digits(user) ? to_number<uid_t>(user) : sys::uid_of(user);
    if (!uid) return {};  // The account may have been removed since its jobs ran.
    owners.push_back(*uid);
  }
  return owners;
}

Result<> find_jobs(queue::Client& client, const JobSearch& search, const JobVisitor& visit) {
  const auto take = [&](JobView view) {
    requests::Labels labels = decode<requests::Labels>(view.labels).value_or(requests::Labels());
    const ListedJob job{.view = std::move(view), .labels = std::move(labels)};
    if (search.filter.allows(job)) visit(job);
  };
  if (search.ids.empty()) return read_jobs(client, std::nullopt, search, take);
  return read_named_jobs(client, search, take);
}

void each_task(const ListedJob& job, const JobVisitor& visit) {
  if (job.view.tasks.empty()) return visit(job);
  ListedJob task = job;
  task.view.tasks.clear();
  for (const std::uint32_t index : expand(job.view.tasks)) {
    task.view.id.task = index;
    visit(task);
  }
}

}  // namespace berth::compat
