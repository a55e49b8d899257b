#include "queue/client/updating.h"

#include <cerrno>
#include <utility>

#include "queue/protocol.h"
#include "sys/host.h"

namespace berth::queue {

Result<std::string> update_job(Client& client, const JobId& job, const JobChange& change) {
  constexpr int kMostTries = 100;
  for (int tries = 1;; ++tries) {
    Result<Recalled> recalled = client.call<Recalled>(Recall{.job = job});
    if (!recalled && recalled.error().code == ENOENT) return fail("job {} has ended", to_string(job));
    auto [submission, revision] = TRY(std::move(recalled));
    TRY(change.apply(submission));
    Result<Done> done = client.call<Done>(Update{.job = job,
                                                 .revision = revision,
                                                 .token = sys::random_number(),
                                                 .request = std::move(submission.request),
                                                 .environment = std::move(submission.work.environment),
                                                 .limits = std::move(submission.work.limits),
                                                 .changes_time = change.changes_time,
                                                 .added_time = change.added_time});
    if (done) return std::move(done->notice);
    if (done.error().code != EAGAIN || tries == kMostTries) return Failure(std::move(done.error()));
  }
}

}  // namespace berth::queue
