#include "queue/daemon/ledger.h"

#include <algorithm>

#include "sched/booking.h"
#include "sched/preemption.h"

namespace berth::queue {
namespace {

using lifecycle::Phase;
using lifecycle::effect::RecordAttempt;

void sort_ranges(Job& job) {
  if (job.request.array) std::ranges::sort(job.request.array->ranges, {}, &IndexRange::first);
}

bool is_sound(const Job& job) {
  return (!job.request.array || validate(*job.request.array)) &&
         (job.held.empty() || validate(Array{.ranges = job.held}));
}

RunningTask running_task_in(StoredTask row) {
  Record& record = row.record;
  row.placement.host = record.host;
  Grant grant = sched::grant_for(row.resources, std::move(record.gpus));
  grant.is_lent = row.is_lent;
  return {.id = row.id,
          .state = {.phase = Phase::kRunning, .attempt = record.attempt},
          .started = record.moment(),
          .grant = std::move(grant),
          .placement = std::move(row.placement),
          .observed = {.meter = std::move(row.meter), .usage = record.usage, .note = std::move(record.note)},
          .name = std::move(record.name),
          .resources = std::move(row.resources),
          .time_limit = row.time_limit};
}

}  // namespace

Job LiveJob::to_store() const {
  Job stored = job;
  stored.held = compress(held);
  if (ending) stored.ending = encode(*ending);
  return stored;
}

Result<> Ledger::load() {
  for (const auto& entry : jobs_) {
    if (entry.second.job.client) changed_.insert(entry.first);
  }
  jobs_.clear();
  running_.clear();
  scheduler_ = sched::Scheduler(settings_.policy);
  scheduler_.usage().read(TRY(store_.setting("usage")));
  scheduler_.lengths().read(TRY(store_.setting("lengths")));
  TRY(calendar_.load(store_));
  deferred_.clear();
  gpu_jobs_ = 0;
  waiting_by_user_.clear();
  for (const auto& [user, size] : std::exchange(footprint_by_user_, {})) archive_.set_live_size(user, 0);
  TRY(archive_.load());
  dependents_.clear();
  by_name_.clear();
  to_review_.clear();
  last_tally_ = {};
  to_end_.clear();
  set_aside_.clear();

  Store::Loader loader;
  loader.job = [&](JobNumber number, std::optional<Job> job) {
    if (job && job->number == number && is_sound(*job)) {
      sort_ranges(*job);  // An earlier release stored them as they were written.
      insert(*std::move(job));
    } else {
      set_aside_.insert(number);
    }
  };
  loader.not_waiting = [&](const JobId& id) {
    if (!jobs_.contains(id.number)) return;
    jobs_[id.number].waiting.erase(id.task.value_or(0));
    jobs_[id.number].held.erase(id.task.value_or(0));
  };
  loader.running = [&](StoredTask task) {
    if (!jobs_.contains(task.id.number)) return;
    ++jobs_[task.id.number].running;
    const JobId id = task.id;
    running_[id] = running_task_in(std::move(task));
  };
  last_number_ = std::max(last_number_, TRY(store_.load(loader)));
  // A restart must not make a job's wait begin again. Its line last moved when a job like it started.
  std::map<sched::Lengths::Kind, Time> last_starts;
  for (const auto& [id, task] : running_) {
    Time& last = last_starts[{job_of(id).uid, task.resources.gpus}];
    last = std::max(last, task.started);
  }
  for (auto& [number, live] : jobs_) {
    take_up_ending(live);
    const sched::Lengths::Kind kind(live.job.uid, live.job.request.resources.gpus);
    const Time since = std::max({live.job.submitted, live.job.request.begin.value_or(Time()), last_starts[kind],
                                 scheduler_.lengths().last_start(kind)});
    recount(live, std::min(since, clock_.now()));
    if (live.job.client) changed_.insert(number);
  }
  return {};
}

LiveJob& Ledger::insert(Job job) {
  const JobNumber number = job.number;
  LiveJob& live = jobs_.emplace_hint(jobs_.end(), number, LiveJob{.job = std::move(job)})->second;
  live.waiting = live.job.request.array ? expand(live.job.request.array->ranges) : Indices{0};
  live.held = expand(live.job.held);
  for (const std::uint32_t index : live.held) live.waiting.erase(index);
  take_up_request(live.job);
  return live;
}

void Ledger::take_up_request(Job& job) {
  scheduler_.set_policy(job.uid, settings_.policy.of(job.user));
  if (job.request.begin > clock_.now()) deferred_.emplace(job.request.begin.value_or(Time()), job.number);
  if (job.request.resources.gpus > 0) ++gpu_jobs_;
  change_footprint(job.uid, 0, job.footprint);
  add_dependencies(job);
}

JobNumber Ledger::add(Job job, std::string_view payload, const lifecycle::event::Submitted& submitted) {
  sort_ranges(job);
  job.number = ++last_number_;
  job.payload_hash = stable_hash(payload);
  const JobNumber number = std::exchange(last_number_, job.last_number());
  if (lifecycle::step({}, submitted, job.traits(), now()).state.phase == Phase::kHeld)
    job.held = job.request.array ? job.request.array->ranges : std::vector{IndexRange()};
  store_.add_job(job, payload);
  note_change(insert(std::move(job)));
  return number;
}

void Ledger::set_connected(JobNumber number, bool connected) {
  if (connected) {
    connected_.insert(number);
  } else {
    connected_.erase(number);
  }
  reconsider(number);
  changed_.insert(number);
}

StoredTask Ledger::row_for(const Job& job, std::uint32_t index) const {
  const JobId id = job.task_id(index);
  const ChargedTo charged = decode<ChargedTo>(job.request.labels).value_or(ChargedTo());
  return {.id = id,
          .token = job.token,
          .uid = job.uid,
          .gid = job.gid,
          .record = {.engine = "local",
                     .cluster = cluster(),
                     .job = to_string(id),
                     .attempt = job.restarts_of(index),
                     .host = host_,
                     .user = job.user,
                     .name = job.request.name,
                     .submitted = job.submitted,
                     .partition = charged.partition,
                     .account = charged.account},
          .own_number = job.number_of(index),
          .resources = job.request.resources,
          .time_limit = job.request.time_limit,
          .labels = job.request.labels};
}

StoredTask Ledger::row_for(const RunningTask& task) const {
  StoredTask row = row_for(job_of(task.id), task.id.task.value_or(0));
  row.placement = task.placement;
  row.meter = task.observed.meter;
  row.resources = task.resources;
  row.time_limit = task.time_limit;
  row.is_lent = task.grant.is_lent;
  Record& record = row.record;
  record.attempt = task.state.attempt;
  record.name = task.name;
  record.host = task.placement.host;
  record.outcome.state = JobState::kRunning;
  record.started = task.started;
  record.isolation = isolate::to_string(task.placement.cgroup.mechanism);
  record.gpus = task.grant.gpus();
  record.gpu_share = task.grant.share();
  record.note = task.observed.note;
  record.steps = task.observed.steps;
  record.usage = task.observed.usage;
  return row;
}

void Ledger::grant(const JobId& id, Grant grant, Placement placement, std::string own_name) {
  LiveJob& live = jobs_.at(id.number);
  live.waiting.erase(id.task.value_or(0));
  if (id.task) notify_dependents(id);
  ++live.running;
  RunningTask& task = running_[id];
  task = {.id = id,
          .state = {.phase = Phase::kWaiting, .attempt = live.job.restarts_of(id.task.value_or(0))},
          .started = clock_.now(),
          .grant = std::move(grant),
          .placement = std::move(placement),
          .name = own_name.empty() ? live.job.request.name : std::move(own_name),
          .resources = live.job.request.resources,
          .time_limit = live.job.request.time_limit};
  store_.put_task(row_for(task), false);
  if (is_notice_due(live.job, NoticeEvent::kStart))
    give_notice(start_notice({.number = id.number}, live.job.request.name));
  note_change(live);
}

lifecycle::Transition Ledger::step(const RunningTask& task, const lifecycle::Event& event) const {
  return lifecycle::step(task.state, event, job_of(task.id).traits(task.id.task.value_or(0)), now());
}

void Ledger::apply(const JobId& id, const lifecycle::Transition& transition, const sched::Node& node) {
  const lifecycle::TaskState& next = transition.state;
  if (lifecycle::holds_grant(next.phase)) {
    RunningTask& task = running_.at(id);
    task.state = next;
    const bool is_stopping =
        next.requests.any() || next.phase == Phase::kSweeping || next.phase == Phase::kAwaitingPoll;
    if (is_stopping && !task.stopping_since) task.stopping_since = clock_.now();
    return;
  }
  RunningTask task = std::move(running_.extract(id).mapped());
  const JobId ended = task.id;
  const std::uint32_t index = ended.task.value_or(0);
  const bool runs_again = next.phase == Phase::kWaiting;
  LiveJob& live = jobs_.at(ended.number);
  --live.running;
  Restart past = live.job.past_of(index);
  if (const RecordAttempt* const record = transition.record()) {
    past.has_run += std::max(record->ending.time - task.started, Seconds(0));
    if (record->ending.outcome.state == JobState::kPreempted) ++past.preemptions;
    if (!runs_again) scheduler_.lengths().add({live.job.uid, task.resources.gpus}, task.started, past.has_run);
    if (runs_again) note_requeue(live, task, record->ending.outcome);
    record_attempt(std::move(task), *record, runs_again, node);
  }
  if (runs_again) {
    live.waiting.insert(index);
    store_.drop_task(ended);
  }
  const bool is_new_attempt = runs_again && next.attempt != live.job.restarts_of(index);
  if (is_new_attempt || !runs_again)
    std::erase_if(live.job.restarts, [&](const Restart& each) { return each.task == index; });
  if (is_new_attempt) {
    past.count = next.attempt;
    live.job.restarts.push_back(past);
    to_store_.insert(ended.number);
  }
  if (ended.task) notify_dependents(ended);
  note_change(live);
}

void Ledger::record_attempt(RunningTask task, const RecordAttempt& record, bool runs_again, const sched::Node& node) {
  const Time end = record.ending.time;
  task.observed.usage = std::exchange(task.observed.meter, {}).total(task.grant.cards.size(), end - task.started);
  StoredTask row = row_for(task);
  row.record.outcome = record.ending.outcome;
  row.record.ended = std::max(end, task.started);  // The clock can be set back.
  if (end > task.started) scheduler_.charge(as_running(task, node), end, node);
  save_past_use(store_);
  if (runs_again) {
    store_.put_earlier_attempt(row);
  } else {
    store_.put_task(row, record.is_unseen_failure());
  }
}

void Ledger::charge(uid_t user, Time from, Time to) {
  scheduler_.usage().charge(user, 1, from, to);
  save_past_use(store_);
}

void Ledger::save_past_use(Store& store) const {
  store.set("usage", scheduler_.usage().to_text());
  store.set("lengths", scheduler_.lengths().to_text());
}

void Ledger::add_steps(const JobId& id, const StepList& steps) {
  StepList& known = running_.at(id).observed.steps;
  if (steps.empty() || steps == known) return;
  known.merge(steps);
  changed_.insert(id.number);
}

bool Ledger::add_note(const JobId& id, const std::string& note, const std::string& outdated) {
  RunningTask& task = running_.at(id);
  std::string& notes = task.observed.note;
  if (contains(notes, note)) return false;
  if (const std::size_t at = outdated.empty() ? std::string::npos : notes.find(outdated); at != std::string::npos) {
    notes.replace(at, outdated.size(), note);
  } else {
    notes += notes.empty() ? note : "; " + note;
  }
  store_.put_task(row_for(task), false);
  changed_.insert(id.number);
  return true;
}

void Ledger::meter(const JobId& id, const std::string& uuid, const GpuUse& use, Millis polled_at) {
  RunningTask& task = running_.at(id);
  task.observed.meter.add(uuid, use, polled_at);
  task.observed.usage = task.observed.meter.total(task.grant.cards.size(), clock_.now() - task.started);
}

void Ledger::store_meters() {
  for (const auto& [id, task] : running_) {
    if (task.observed.usage == GpuUsage()) continue;
    store_.put_task(row_for(task), false);
    changed_.insert(id.number);
  }
}

void Ledger::recount(LiveJob& live, std::optional<Time> ready_since) {
  const Job& job = live.job;
  const auto count = static_cast<std::uint32_t>(live.waiting.size() + live.held.size());
  std::uint64_t& total = waiting_by_user_[job.uid];
  total = total - std::exchange(live.counted, count) + count;

  const std::optional<Time>& begin = job.request.begin;
  const std::optional<Array>& array = job.request.array;
  const bool is_deferred = begin && deferred_.contains({*begin, job.number});
  const bool lacks_its_client = job.client && !is_connected(job.number);
  auto ready = static_cast<std::uint32_t>(live.waiting.size());
  if (live.ending || has_unmet_dependencies(job) || is_deferred || live.is_throttled() || lacks_its_client) {
    ready = 0;
  } else if (array && array->throttle > 0) {
    ready = std::min(ready, array->throttle - live.running);
  }
  scheduler_.set_ready(as_waiting(live), ready, ready_since.value_or(clock_.now()));
}

void Ledger::reconsider(JobNumber number) {
  if (const auto found = jobs_.find(number); found != jobs_.end()) recount(found->second);
}

// Every limit is followed by the same wait between TERM and KILL, so that makes no job late for another.
sched::Waiting Ledger::as_waiting(const LiveJob& live) const {
  const Job& job = live.job;
  const Seconds has_run = live.waiting.empty() ? Seconds(0) : job.past_of(*live.waiting.begin()).has_run;
  return {.job = job.number,
          .user = job.uid,
          .resources = job.request.resources,
          .span = job.request.time_limit,
          .priority = job.request.priority,
          .is_past_gpu_limit = job.request.is_past_gpu_limit,
          .preemptible = preemptible_of(job.request, job.client.has_value(), settings_.policy.of(job.user)),
          .round = sched::round_after(has_run)};
}

sched::Running Ledger::as_running(const RunningTask& task, const sched::Node& node) const {
  const Job& job = job_of(task.id);
  sched::Running running{.id = task.id,
                         .user = job.uid,
                         .booking = sched::booking_of(task.grant, node),
                         .started = task.started,
                         .is_preemptible = task.grant.is_lent,
                         .ran_before = job.past_of(task.id.task.value_or(0)).has_run,
                         .stopping_since = task.stopping_since};
  if (task.time_limit) running.ends_by = task.started + *task.time_limit;
  return running;
}

std::optional<Time> Ledger::next_begin() const {
  if (deferred_.empty()) return std::nullopt;
  return deferred_.begin()->first;
}

void Ledger::note_change(LiveJob& live) {
  const JobNumber number = live.job.number;
  const bool had_waiting_tasks = live.counted > 0;
  recount(live);
  changed_.insert(number);
  if (live.counted > 0) return;
  if (had_waiting_tasks || live.running == 0) notify_dependents({.number = number});
  if (live.running > 0) return;
  if (live.job.request.resources.gpus > 0) --gpu_jobs_;
  change_footprint(live.job.uid, live.job.footprint, 0);
  note_end(live.job);
  archive_.keep(live.job);
  remove_dependencies(live.job);
  jobs_.erase(number);
}

void Ledger::settle() {
  while (!deferred_.empty() && deferred_.begin()->first <= clock_.now())
    reconsider(deferred_.extract(deferred_.begin()).value().second);
  for (const JobNumber number : std::exchange(to_store_, {})) {
    if (const LiveJob* const live = find(number)) store_.update_job(live->to_store());
  }
  while (!is_settled() && work_done_ < kSlice) {
    // Each kind of work gets a part of the slice, however much there is of the other.
    constexpr std::uint64_t kReviewsAtOnce = 100;
    for (const std::uint64_t enough = work_done_ + kReviewsAtOnce; !to_review_.empty() && work_done_ < enough;) {
      const auto [target, dependent] = to_review_.extract(to_review_.begin()).value();
      review(target, dependent);
    }
    end_tasks_of_each_user();
  }
}

std::set<std::string> Ledger::cards_in_use() const {
  std::set<std::string> uuids;
  for (const auto& [id, task] : running_) {
    for (const Grant::Card& card : task.grant.cards) uuids.insert(card.gpu.uuid);
  }
  return uuids;
}

void Ledger::change_footprint(uid_t user, Bytes from, Bytes to) {
  Bytes& total = footprint_by_user_[user];
  total = total - from + to;
  archive_.set_live_size(user, total);
}

Bytes Ledger::footprint_of(uid_t user) const {
  const auto found = footprint_by_user_.find(user);
  if (found == footprint_by_user_.end()) return 0;
  return found->second;
}

const LiveJob* Ledger::find(JobNumber number) const {
  const auto found = jobs_.find(number);
  return found == jobs_.end() ? nullptr : &found->second;
}

bool Ledger::is_waiting(const JobId& id) const {
  const LiveJob* const live = find(id.number);
  if (live == nullptr) return false;
  if (!id.task) return !live->waiting.empty() || !live->held.empty();
  return live->job.request.array && (live->waiting.contains(*id.task) || live->held.contains(*id.task));
}

std::vector<JobId> Ledger::running_under(const JobId& id) const {
  std::vector<JobId> ids;
  for (auto at = running_.lower_bound(id); at != running_.end() && id.covers(at->first); ++at) ids.push_back(at->first);
  return ids;
}

}  // namespace berth::queue
