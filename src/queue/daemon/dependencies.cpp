// The part of the ledger that decides whether a job's dependencies are met.
#include <algorithm>

#include "queue/daemon/ledger.h"

namespace berth::queue {
namespace {

std::string describe_broken(const Dependency& dependency) {
  return fmt::format("job {} {}", to_string(dependency.job),
                     dependency.kind == Dependency::Kind::kOk ? "did not complete" : "did not fail");
}

}  // namespace

void Ledger::review_dependencies(JobNumber dependent, JobNumber target) {
  const auto found = jobs_.find(dependent);
  if (found == jobs_.end()) return;
  LiveJob& live = found->second;
  std::optional<Dependency> broken;
  const std::size_t met = std::erase_if(live.job.after, [&](const Dependency& dependency) {
    if (dependency.job.number != target) return false;
    const DependencyState state = state_of(dependency);
    if (state == DependencyState::kNever) broken = dependency;
    return state == DependencyState::kMet;
  });
  if (broken) {
    // Slurm would leave the job waiting for ever, and `wait` with it.
    const Outcome outcome{.state = JobState::kCancelled,
                          .reason = "its dependency can never be met: " + describe_broken(*broken)};
    feed_waiting({.number = dependent}, lifecycle::event::Withdrawn{outcome});
  } else if (met > 0) {
    note_change(live);
  }
}

Ledger::DependencyState Ledger::state_of(const Dependency& dependency) {
  using Kind = Dependency::Kind;
  using enum DependencyState;
  if (dependency.kind == Kind::kStarted) return is_waiting(dependency.job) ? kOpen : kMet;
  if (is_live(dependency.job) || std::ranges::count(set_aside_, dependency.job.number) > 0) return kOpen;
  if (dependency.kind == Kind::kAny) return kMet;
  const Result<Tally> tally = store_.tally(dependency.job);
  if (!tally) {
    store_.fail_transaction(tally.error());
    return kOpen;
  }
  // A job that has been pruned was judged before, and would have ended this one then.
  if (tally->completed + tally->not_completed == 0) return kMet;
  const bool succeeded = tally->not_completed == 0;
  const bool wants_success = dependency.kind == Kind::kOk;
  return succeeded == wants_success ? kMet : kNever;
}

}  // namespace berth::queue
