#include "engines/local/waiting.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <variant>

#include "queue/client/step.h"
#include "queue/protocol.h"
#include "sys/waiting.h"

namespace berth::engines::local {
namespace {

// The daemon answers Await only at the end, so the progress is asked for on a connection of its own.
Result<Tally> await_job(queue::Client& client, queue::Client& onlooker, const JobId& job, const Vigil& vigil) {
  constexpr Millis kLookEvery{500};
  if (!vigil.deadline && !vigil.show_progress) return client.call<Tally>(queue::Await{.job = job});
  TRY(client.ask(queue::Await{.job = job}));
  for (;;) {
    if (std::optional<queue::Reply> reply = TRY(client.poll())) {
      if (auto* const tally = std::get_if<Tally>(&*reply)) return std::move(*tally);
    }
    sys::Instant look_at = vigil.deadline.value_or(sys::Instant::max());
    if (vigil.show_progress) look_at = std::min(look_at, sys::deadline_in(kLookEvery));
    if (sys::wait_readable(client.channel().fd(), look_at)) continue;

    const Result<TaskCounts> counts = onlooker.call<TaskCounts>(queue::CountTasks{.job = job});
    // A job that is already over counts, however short the time to wait.
    if (counts && counts->ended() == counts->total()) {
      sys::wait_readable(client.channel().fd(), sys::deadline_in(kLookEvery));
    } else if (vigil.has_run_out()) {
      return Tally{.is_partial = true};
    } else if (counts && vigil.show_progress) {
      vigil.show_progress(job, *counts);
    }
  }
}

Result<> await_each(queue::Client& client, const std::vector<JobId>& jobs, const Vigil& vigil, Tally& total) {
  client.be_patient(vigil.deadline);
  queue::Client onlooker(client.home());
  for (auto job = jobs.begin(); job != jobs.end() && !total.is_partial; ++job)
    total.add(TRY(await_job(client, onlooker, *job, vigil)));
  return {};
}

}  // namespace

Result<Tally> wait_for_jobs(queue::Client& client, const std::vector<JobId>& jobs, const Vigil& vigil) {
  const std::optional<queue::Allocation> own = queue::enclosing_allocation(client.home());
  const auto is_own = [&](const JobId& id) { return own && id.covers(own->job); };
  Tally total;
  if (!jobs.empty()) {
    if (std::ranges::any_of(jobs, is_own)) return fail("a job cannot wait for itself");
    // A mistyped id is reported now, and not after hours of waiting for the others.
    TRY(client.call<queue::Done>(queue::CheckJobs{.jobs = jobs}));
    TRY(await_each(client, jobs, vigil, total));
    return total;
  }
  // Jobs may submit more jobs.
  for (std::set<JobId> seen; !total.is_partial;) {
    std::vector<JobId> more = TRY(client.call<queue::JobList>(queue::ListOutstanding())).jobs;
    std::erase_if(more, [&](const JobId& id) { return is_own(id) || !seen.insert(id).second; });
    if (more.empty()) break;
    TRY(await_each(client, more, vigil, total));
  }
  return total;
}

}  // namespace berth::engines::local
