#include "queue/daemon/archive.h"

#include <algorithm>
#include <vector>

namespace berth::queue {

Result<> Archive::load() {
  for (auto& [user, shelf] : shelves_) shelf = {.live_size = shelf.live_size};
  for (const Store::KeptSize& all : TRY(store_.kept_by_user())) {
    shelves_[all.uid].size = all.size;
    shelves_[all.uid].trim_at = all.ended + settings_.keep_commands;
  }
  return {};
}

void Archive::keep(const Job& job) {
  // A notice needs the payload too.
  if (settings_.keep_commands == Seconds(0) && job.request.notice_events.empty()) return store_.drop_job(job.number);
  store_.keep_job(job, clock_.now());
  Shelf& shelf = shelves_[job.uid];
  shelf.size += job.footprint;
  if (!shelf.trim_at) shelf.trim_at = clock_.now() + settings_.keep_commands;
}

Result<std::optional<Job>> Archive::find(JobNumber number) {
  std::optional<Store::EndedJob> kept = TRY(store_.ended_job(number));
  if (!kept || kept->ended + settings_.keep_commands <= clock_.now()) return std::nullopt;
  return std::move(kept->job);
}

void Archive::revive(const Job& job) {
  store_.revive_job(job);
  Shelf& shelf = shelves_[job.uid];
  shelf.size -= std::min(shelf.size, job.footprint);
}

void Archive::forget(JobNumber number) {
  if (const std::optional<Store::EndedJob> kept = store_.ended_job(number).value_or(std::nullopt)) {
    Shelf& shelf = shelves_[kept->job.uid];
    shelf.size -= std::min(shelf.size, kept->job.footprint);
  }
  store_.drop_ended_job(number);
}

void Archive::set_live_size(uid_t user, Bytes size) { shelves_[user].live_size = size; }

void Archive::trim() {
  for (auto& [user, shelf] : shelves_) {
    if (!is_overfull(shelf) && (!shelf.trim_at || *shelf.trim_at > clock_.now())) continue;
    if (Result<> trimmed = trim(user, shelf); !trimmed) store_.fail_transaction(std::move(trimmed.error()));
  }
}

Result<> Archive::trim(uid_t user, Shelf& shelf) {
  // What is deleted is also written over, so a slice is bounded in bytes too.
  constexpr std::size_t kMostJobs = 250;
  constexpr Bytes kMostBytes = 4 * kMiB;
  const Time now = clock_.now();
  std::vector<JobNumber> going;
  std::size_t jobs_seen = 0;
  Bytes bytes_going = 0;
  std::optional<Time> next;
  TRY(store_.each_kept_job(user, [&](const Store::KeptSize& job) {
    const bool needs_room = is_overfull(shelf);
    const Time expiry = needs_room ? now : job.ended + settings_.keep_commands;
    if (expiry > now || ++jobs_seen > kMostJobs || bytes_going > kMostBytes) {
      // Only a slice that has dropped something is followed by another at once.
      next = std::min(next.value_or(Time::max()), std::max(expiry, going.empty() ? now + Seconds(1) : now));
      return false;
    }
    if (!needs_room && store_.has_notices(job.job).value_or(true)) {
      next = now + Seconds(1);
      return true;
    }
    going.push_back(job.job);
    bytes_going += job.size;
    shelf.size -= std::min(shelf.size, job.size);
    return true;
  }));
  for (const JobNumber number : going) store_.drop_ended_job(number);
  shelf.trim_at = next;
  if (!next) shelf.size = 0;
  return {};
}

std::optional<Time> Archive::next_trim() const {
  std::optional<Time> soonest;
  for (const auto& [user, shelf] : shelves_) {
    const std::optional<Time> due = is_overfull(shelf) ? clock_.now() : shelf.trim_at;
    if (due) soonest = std::min(soonest.value_or(*due), *due);
  }
  return soonest;
}

}  // namespace berth::queue
