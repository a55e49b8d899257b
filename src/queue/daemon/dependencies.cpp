// The part of the ledger that decides whether a job's dependencies are met.
//
// A change of a job costs only as much as the dependencies that it can decide. Those on one task are reviewed when that
// task changes, and those on a whole job when its last task starts or ends.
#include <algorithm>
#include <iterator>

#include "queue/daemon/ledger.h"

namespace berth::queue {
namespace {

std::string describe_broken(const Dependency& dependency) {
  return fmt::format("job {} {}", to_string(dependency.job),
                     dependency.kind == Dependency::Kind::kOk ? "did not complete" : "did not fail");
}

}  // namespace

Ledger::NameKey Ledger::name_key(const Job& job) { return {job.uid, stable_hash(job.request.name), job.number}; }

void Ledger::add_dependencies(Job& job) {
  std::ranges::stable_sort(job.after, {}, &Dependency::job);
  for (const Dependency& dependency : job.after) {
    dependents_[dependency.job].insert(job.number);
    to_review_.emplace(dependency.job, job.number);
  }
  // A job that was renamed or revived can have a later namesake, which must now wait for it.
  const auto next = std::next(by_name_.emplace_hint(by_name_.end(), name_key(job)));
  if (next != by_name_.end() && next->is_namesake_of(name_key(job))) reconsider(next->job);
}

void Ledger::remove_dependencies(const Job& job) {
  for (const Dependency& dependency : job.after) forget_dependent(dependency.job, job.number);
  const auto next = by_name_.erase(by_name_.find(name_key(job)));
  if (next == by_name_.end() || !next->is_namesake_of(name_key(job))) return;
  reconsider(next->job);
  changed_.insert(next->job);
}

void Ledger::forget_dependent(const JobId& target, JobNumber dependent) {
  const auto found = dependents_.find(target);
  if (found == dependents_.end()) return;
  found->second.erase(dependent);
  if (found->second.empty()) dependents_.erase(found);
}

std::optional<JobNumber> Ledger::namesake_ahead_of(const Job& job) const {
  if (!job.request.singleton) return std::nullopt;
  const NameKey own = name_key(job);
  const auto found = by_name_.find(own);
  if (found == by_name_.begin() || !std::prev(found)->is_namesake_of(own)) return std::nullopt;
  return std::prev(found)->job;
}

bool Ledger::has_unmet_dependencies(const Job& job) const { return !job.after.empty() || namesake_ahead_of(job); }

std::vector<Dependency> Ledger::unmet_dependencies(const Job& job) const {
  std::vector<Dependency> unmet = job.after;
  if (const std::optional<JobNumber> ahead = namesake_ahead_of(job))
    unmet.push_back({.kind = Dependency::Kind::kAny, .job = {.number = *ahead}});
  return unmet;
}

void Ledger::notify_dependents(const JobId& target) {
  const auto found = dependents_.find(target);
  if (found == dependents_.end()) return;
  for (const JobNumber dependent : found->second) to_review_.emplace(target, dependent);
}

void Ledger::review(const JobId& target, JobNumber dependent) {
  ++work_done_;
  const auto found = jobs_.find(dependent);
  if (found == jobs_.end()) return;
  LiveJob& live = found->second;
  std::vector<Dependency>& after = live.job.after;
  const auto on_target = std::ranges::equal_range(after, target, {}, &Dependency::job);
  std::optional<Dependency> broken;
  const auto met = std::ranges::remove_if(on_target, [&](const Dependency& dependency) {
    const DependencyState state = state_of(dependency);
    if (state == DependencyState::kNever) broken = dependency;
    return state == DependencyState::kMet;
  });
  if (met.size() == on_target.size()) forget_dependent(target, dependent);
  const bool any_was_met = !met.empty();
  after.erase(met.begin(), met.end());
  if (broken) {
    // Slurm would leave the job waiting for ever, and `wait` with it.
    const Outcome outcome{.state = JobState::kCancelled,
                          .reason = "its dependency can never be met: " + describe_broken(*broken)};
    feed_waiting({.number = dependent}, lifecycle::event::Withdrawn{outcome});
  } else if (any_was_met) {
    note_change(live);
  }
}

Ledger::DependencyState Ledger::state_of(const Dependency& dependency) {
  using Kind = Dependency::Kind;
  using enum DependencyState;
  if (dependency.kind == Kind::kStarted) return is_waiting(dependency.job) ? kOpen : kMet;
  if (is_live(dependency.job) || set_aside_.contains(dependency.job.number)) return kOpen;
  if (dependency.kind == Kind::kAny) return kMet;
  if (last_tally_.of != dependency.job) {
    Result<Tally> tally = store_.tally(dependency.job);
    if (!tally) {
      store_.fail_transaction(tally.error());
      return kOpen;
    }
    // Counting a row costs far less than writing one.
    constexpr std::uint64_t kRowsCountedForOneWritten = 50;
    work_done_ += (tally->completed + tally->not_completed) / kRowsCountedForOneWritten;
    last_tally_ = {.of = dependency.job, .tally = *std::move(tally)};
  }
  // A job that has been pruned was judged before, and would have ended this one then.
  if (last_tally_.tally.completed + last_tally_.tally.not_completed == 0) return kMet;
  const bool succeeded = last_tally_.tally.not_completed == 0;
  const bool wants_success = dependency.kind == Kind::kOk;
  return succeeded == wants_success ? kMet : kNever;
}

}  // namespace berth::queue
