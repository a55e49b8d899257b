#include "queue/daemon/attachments.h"

namespace berth::queue {

void Attachments::add(JobNumber job, SessionId session, sys::ForeignSocket parked_streams) {
  disconnect(job);
  expected_.erase(job);
  connected_[job] = {.session = session, .parked_streams = std::move(parked_streams)};
  jobs_[session] = job;
  state_.ledger.set_connected(job, true);
}

void Attachments::disconnect(JobNumber job) {
  const auto found = connected_.find(job);
  if (found == connected_.end()) return;
  jobs_.erase(found->second.session);
  connected_.erase(found);
  state_.ledger.set_connected(job, false);
}

void Attachments::hung_up(SessionId session) {
  const auto found = jobs_.find(session);
  if (found == jobs_.end()) return;
  const JobNumber job = found->second;
  disconnect(job);
  abandoned_.insert(job);
}

void Attachments::cancel_abandoned() {
  for (const JobNumber job : abandoned_)
    state_.ledger.feed_waiting({.number = job}, lifecycle::event::Withdrawn{lifecycle::client_gone()});
}

std::vector<sys::ForeignSocket> Attachments::hand_over(JobNumber job) {
  Connected& connected = connected_.at(job);
  std::vector<sys::ForeignSocket> descriptors;
  descriptors.push_back(server_.release(connected.session));
  descriptors.push_back(std::move(connected.parked_streams));
  disconnect(job);
  return descriptors;
}

void Attachments::review(JobNumber job) {
  const LiveJob* const live = state_.ledger.find(job);
  if (live == nullptr) {
    expected_.erase(job);
    abandoned_.erase(job);
    const auto found = connected_.find(job);
    if (found == connected_.end()) return;
    // There is no task if the job was never committed. Its command has been told why.
    if (const std::optional<StoredTask> task = state_.store.task({.number = job}).value_or(std::nullopt)) {
      server_.reply(found->second.session, Ended{.outcome = task->record.outcome});
    }
    disconnect(job);
    return;
  }
  if (!live->job.client || live->running > 0 || connected_.contains(job) || expected_.contains(job)) return;
  Expected& expected = expected_[job];
  const auto abandon = [this, job] {
    expected_.at(job).watch.cancel();
    abandoned_.insert(job);
  };
  Result<sys::ProcessHandle> client = sys::ProcessHandle::open(*live->job.client);
  // After a reboot, the pid and the age could be another process's.
  if (client && live->job.client_boot == state_.boot) {
    expected.watch = state_.loop.when_ended(expected.process.emplace(*std::move(client)), abandon);
  } else {
    expected.watch = state_.loop.after(Millis(0), abandon);
  }
}

}  // namespace berth::queue
