#include "queue/daemon/ledger.h"

#include <algorithm>

#include "sys/host.h"

namespace berth::queue {
namespace {

// Removes and returns the indices that the id covers.
Indices take_covered(Indices& indices, const JobId& id) {
  if (!id.task) return std::exchange(indices, {});
  return indices.erase(*id.task) > 0 ? Indices{*id.task} : Indices();
}

bool is_sound(const Job& job) {
  return (!job.array || validate(*job.array)) && (job.held.empty() || validate(Array{.ranges = job.held}));
}

std::string describe(const Dependency& dependency) {
  return fmt::format("job {} {}", to_string(dependency.job),
                     dependency.kind == Dependency::Kind::kOk ? "did not complete" : "did not fail");
}

}  // namespace

Result<> Ledger::load() {
  for (const auto& entry : jobs_) {
    if (entry.second.job.client) changed_.insert(entry.first);
  }
  jobs_.clear();
  running_.clear();
  scheduler_ = {settings_.policy.half_life, settings_.policy.patience};
  scheduler_.usage().read(TRY(store_.setting("usage")));
  deferred_.clear();
  gpu_jobs_ = 0;
  waiting_by_user_.clear();
  footprint_by_user_.clear();
  dependents_.clear();
  to_review_.clear();
  set_aside_.clear();

  Store::Loader loader;
  loader.job = [&](JobNumber number, std::optional<Job> job) {
    if (job && job->number == number && is_sound(*job)) {
      insert(*std::move(job));
    } else {
      set_aside_.push_back(number);
    }
  };
  loader.not_waiting = [&](const JobId& id) {
    if (!jobs_.contains(id.number)) return;
    take_covered(jobs_[id.number].waiting, id);
    take_covered(jobs_[id.number].held, id);
  };
  loader.running = [&](Task task) {
    if (!jobs_.contains(task.id.number)) return;
    ++jobs_[task.id.number].running;
    running_[task.id] = std::move(task);
  };
  last_number_ = std::max(last_number_, TRY(store_.load(loader)));
  for (auto& [number, live] : jobs_) {
    recount(live);
    if (live.job.client) changed_.insert(number);
  }
  return {};
}

LiveJob& Ledger::insert(Job job) {
  const JobNumber number = job.number;
  LiveJob& live = jobs_.emplace_hint(jobs_.end(), number, LiveJob{.job = std::move(job)})->second;
  live.waiting = live.job.array ? expand(live.job.array->ranges) : Indices{0};
  live.held = expand(live.job.held);
  scheduler_.set_policy(live.job.uid, settings_.policy.of(live.job.user));
  if (live.job.begin > sys::now()) deferred_.emplace(live.job.begin.value_or(Time()), number);
  if (live.job.resources.gpus > 0) ++gpu_jobs_;
  footprint_by_user_[live.job.uid] += live.job.footprint;
  for (const std::uint32_t index : live.held) live.waiting.erase(index);
  for (const Dependency& dependency : live.job.after) {
    dependents_[dependency.job.number].insert(number);
    to_review_.emplace(number, dependency.job.number);
  }
  return live;
}

JobNumber Ledger::add(Job job, std::string_view payload) {
  job.number = ++last_number_;
  const JobNumber number = std::exchange(last_number_, job.last_number());
  store_.add_job(job, payload);
  changed(insert(std::move(job)));
  return number;
}

void Ledger::set_connected(JobNumber number, bool connected) {
  connected ? void(connected_.insert(number)) : void(connected_.erase(number));
  if (jobs_.contains(number)) recount(jobs_[number]);
  changed_.insert(number);
}

std::uint64_t Ledger::set_held(const JobId& id, bool held) {
  if (!is_waiting(id)) return 0;
  LiveJob& live = jobs_.at(id.number);
  Indices moved = take_covered(held ? live.waiting : live.held, id);
  const std::uint64_t count = moved.size();
  (held ? live.held : live.waiting).merge(moved);
  unstored_holds_.insert(id.number);
  changed(live);
  return count;
}

std::uint64_t Ledger::end_waiting(const JobId& id, const Outcome& outcome, bool owner_knows) {
  if (!is_waiting(id)) return 0;
  LiveJob& live = jobs_.at(id.number);
  Indices ending = take_covered(live.waiting, id);
  ending.merge(take_covered(live.held, id));
  const Time now = sys::now();
  for (const std::uint32_t index : ending) {
    Task task = new_task(live.job, index);
    task.record.outcome = outcome;
    task.record.ended = now;
    store_.put_task(task, !owner_knows && !live.job.client);
  }
  changed(live);
  return ending.size();
}

Task Ledger::new_task(const Job& job, std::uint32_t index) const {
  const JobId id = job.task_id(index);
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
                     .name = job.name,
                     .submitted = job.submitted},
          .own_number = job.number_of(index),
          .resources = job.resources,
          .time_limit = job.time_limit,
          .labels = job.labels};
}

void Ledger::start(const JobId& id, Placement placement) {
  LiveJob& live = jobs_.at(id.number);
  take_covered(live.waiting, id);
  ++live.running;
  Task task = new_task(live.job, id.task.value_or(0));
  task.record.outcome.state = JobState::kRunning;
  task.record.started = sys::now();
  task.record.isolation = isolate::to_string(placement.cgroup.mechanism);
  task.record.gpus = std::move(placement.cards);
  task.output = std::move(placement.output);
  task.errors = std::move(placement.errors);
  task.boot = std::move(placement.boot);
  task.cgroup = std::move(placement.cgroup);
  task.cpus = std::move(placement.cpus);
  store_.put_task(task, false);
  running_[id] = std::move(task);
  changed(live);
}

bool Ledger::add_note(const JobId& id, const std::string& note) {
  Task& task = running_.at(id);
  if (contains(task.record.note, note)) return false;
  task.record.note += (task.record.note.empty() ? "" : "; ") + note;
  store_.put_task(task, false);
  changed_.insert(id.number);
  return true;
}

void Ledger::meter(const JobId& id, const std::string& uuid, const GpuUse& use) {
  Task& task = running_.at(id);
  task.meter.add(uuid, use, sys::wall_clock());
  task.record.usage = task.meter.total(task.record.gpus.size(), sys::now() - task.record.moment());
}

void Ledger::store_meters() {
  for (const auto& [id, task] : running_) {
    if (task.record.usage == GpuUsage()) continue;
    store_.put_task(task, false);
    changed_.insert(id.number);
  }
}

void Ledger::requeue(LiveJob& live, const Task& task) {
  const std::uint32_t index = task.id.task.value_or(0);
  std::erase_if(live.job.restarts, [&](const Restart& each) { return each.task == index; });
  live.job.restarts.push_back({.task = index, .count = task.record.attempt + 1});
  live.waiting.insert(index);
  unstored_holds_.insert(task.id.number);
  store_.put_earlier_attempt(task);
  store_.drop_task(task.id);
  changed(live);
}

void Ledger::finish(const JobId& id, const Ending& ending, double rate) {
  LiveJob& live = jobs_.at(id.number);
  Task task = std::move(running_.at(id));
  running_.erase(id);
  --live.running;
  task.record.outcome = ending.outcome;
  task.record.ended = std::max(ending.time, task.record.moment());
  task.record.usage = std::exchange(task.meter, {}).total(task.record.gpus.size(), ending.time - task.record.moment());
  if (ending.time > task.record.moment()) {
    scheduler_.usage().charge(task.uid, rate, task.record.moment(), ending.time);
    store_.set("usage", scheduler_.usage().to_text());
  }
  if (ending.outcome.state == JobState::kRequeued) return requeue(live, task);
  // Whoever ran it attached, or cancelled it, knows how it ended.
  const bool owner_knows = live.job.client || ending.outcome.reason == cancelled_by(live.job.user).reason;
  store_.put_task(task, ending.outcome.state != JobState::kCompleted && !owner_knows);
  changed(live);
}

void Ledger::put_back(const JobId& id) {
  LiveJob& live = jobs_.at(id.number);
  running_.erase(id);
  --live.running;
  live.waiting.insert(id.task.value_or(0));
  store_.drop_task(id);
  changed(live);
}

void Ledger::recount(LiveJob& live) {
  const Job& job = live.job;
  const auto count = static_cast<std::uint32_t>(live.waiting.size() + live.held.size());
  std::uint64_t& total = waiting_by_user_[job.uid];
  total = total - std::exchange(live.counted, count) + count;

  auto ready = static_cast<std::uint32_t>(live.waiting.size());
  if (!job.after.empty() || (job.begin && deferred_.contains({*job.begin, job.number})) || live.is_throttled() ||
      (job.client && !is_connected(job.number))) {
    ready = 0;
  } else if (job.array && job.array->throttle > 0) {
    ready = std::min(ready, job.array->throttle - live.running);
  }
  scheduler_.set_ready(as_waiting(job), ready, sys::now());
}

void Ledger::reconsider(JobNumber number) {
  if (const auto found = jobs_.find(number); found != jobs_.end()) recount(found->second);
}

// Every limit is followed by the same wait between TERM and KILL, so that makes no job late for another.
sched::Waiting as_waiting(const Job& job) {
  return {
      .job = job.number, .user = job.uid, .resources = job.resources, .span = job.time_limit, .priority = job.priority};
}

std::optional<Time> Ledger::next_begin() const {
  return deferred_.empty() ? std::nullopt : std::optional(deferred_.begin()->first);
}

void Ledger::changed(LiveJob& live) {
  const JobNumber number = live.job.number;
  recount(live);
  changed_.insert(number);
  if (const auto found = dependents_.find(number); found != dependents_.end()) {
    for (const JobNumber dependent : found->second) to_review_.emplace(dependent, number);
  }
  if (live.counted > 0 || live.running > 0) return;
  if (live.job.resources.gpus > 0) --gpu_jobs_;
  footprint_by_user_[live.job.uid] -= live.job.footprint;
  store_.drop_job(number);
  dependents_.erase(number);
  jobs_.erase(number);
}

void Ledger::settle() {
  while (!deferred_.empty() && deferred_.begin()->first <= sys::now())
    reconsider(deferred_.extract(deferred_.begin()).value().second);
  for (const JobNumber number : std::exchange(unstored_holds_, {})) {
    if (!jobs_.contains(number)) continue;
    LiveJob& live = jobs_[number];
    live.job.held = compress(live.held);
    store_.update_job(live.job);
  }
  while (!to_review_.empty()) {
    const auto [dependent, target] = to_review_.extract(to_review_.begin()).value();
    review(dependent, target);
    if (!jobs_.contains(target)) dependents_.erase(target);
  }
}

void Ledger::review(JobNumber dependent, JobNumber target) {
  const auto found = jobs_.find(dependent);
  if (found == jobs_.end()) return;
  LiveJob& live = found->second;
  std::optional<Dependency> broken;
  const std::size_t met = std::erase_if(live.job.after, [&](const Dependency& dependency) {
    const Verdict verdict = dependency.job.number == target ? judge(dependency) : Verdict::kOpen;
    if (verdict == Verdict::kNever) broken = dependency;
    return verdict == Verdict::kMet;
  });
  if (broken) {
    // Slurm would leave it waiting for ever, and `wait` with it.
    const Outcome outcome{.state = JobState::kCancelled,
                          .reason = "its dependency can never be met: " + describe(*broken)};
    end_waiting({.number = dependent}, outcome, false);
  } else if (met > 0) {
    changed(live);
  }
}

Ledger::Verdict Ledger::judge(const Dependency& dependency) {
  using Kind = Dependency::Kind;
  if (dependency.kind == Kind::kStarted) return is_waiting(dependency.job) ? Verdict::kOpen : Verdict::kMet;
  if (is_live(dependency.job) || std::ranges::count(set_aside_, dependency.job.number) > 0) return Verdict::kOpen;
  if (dependency.kind == Kind::kAny) return Verdict::kMet;
  const Result<Tally> tally = store_.tally(dependency.job);
  if (!tally) {
    store_.spoil(tally.error());
    return Verdict::kOpen;
  }
  // A job that has been forgotten was judged before, and would have ended this one then.
  if (tally->completed + tally->not_completed == 0) return Verdict::kMet;
  return (tally->not_completed == 0) == (dependency.kind == Kind::kOk) ? Verdict::kMet : Verdict::kNever;
}

const LiveJob* Ledger::find(JobNumber number) const {
  const auto found = jobs_.find(number);
  return found == jobs_.end() ? nullptr : &found->second;
}

bool Ledger::is_waiting(const JobId& id) const {
  const LiveJob* const live = find(id.number);
  if (live == nullptr) return false;
  if (!id.task) return !live->waiting.empty() || !live->held.empty();
  return live->job.array && (live->waiting.contains(*id.task) || live->held.contains(*id.task));
}

std::vector<JobId> Ledger::running_under(const JobId& id) const {
  std::vector<JobId> ids;
  for (auto at = running_.lower_bound(id); at != running_.end() && id.covers(at->first); ++at) ids.push_back(at->first);
  return ids;
}

}  // namespace berth::queue
