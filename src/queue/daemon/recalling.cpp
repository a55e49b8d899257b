#include "queue/daemon/recalling.h"

#include <cerrno>
#include <optional>
#include <utility>

#include "queue/daemon/reports.h"
#include "queue/daemon/validation.h"

namespace berth::queue {

Result<Job> live_or_kept_job(State& state, JobNumber number) {
  if (const LiveJob* const live = state.ledger.find(number)) return live->job;
  if (std::optional<Job> kept = TRY(state.ledger.archive().find(number)); kept && validate_job(*kept))
    return *std::move(kept);
  return Failure({.message = fmt::format("job {} has ended, and its command is no longer kept", number),
                  .help = fmt::format("commands are kept for {}, which is keep_commands, and within room_per_user",
                                      format_roughly(state.settings.keep_commands)),
                  .code = ENOENT});
}

Result<KnownJob> with_payload(State& state, Job job) {
  std::optional<Payload> payload = TRY(state.store.payload(job.number));
  if (!payload || payload->owner.uid != job.uid) return fail("the command of job {} is damaged", job.number);
  return KnownJob{.job = std::move(job), .payload = *std::move(payload)};
}

Request request_of(const KnownJob& known) {
  const JobRequest& asked = known.job.request;
  const Payload& payload = known.payload;
  return {.resources = asked.resources,
          .time_limit = asked.time_limit,
          .array = asked.array,
          .after = known.job.after,
          .singleton = asked.singleton,
          .name = asked.name,
          .streams = payload.streams,
          .folder = payload.folder,
          .cpus_per_task = payload.cpus_per_task,
          .begin = asked.begin,
          .warning = payload.warning,
          .requeue = asked.requeue,
          .priority = asked.priority,
          .labels = asked.labels,
          .notices = payload.notices,
          .preemptible = asked.preemptible};
}

Result<Recalled> report(State& state, const Caller& caller, const Recall& call) {
  const JobId id = TRY(resolve(state, call.job));
  TRY(may_touch(state, caller, id, TRY(owner_of(state, id))));
  KnownJob known = TRY(with_payload(state, TRY(live_or_kept_job(state, id.number))));
  Request request = request_of(known);
  if (const std::optional<StoredTask> task = TRY(state.store.task(id)); task && id.task) {
    request.resources = task->resources;
    request.time_limit = task->time_limit;
  }
  return Recalled{.submission = {.request = std::move(request),
                                 .work = std::move(known.payload.work),
                                 .uid = known.job.uid,
                                 .had_terminal = known.payload.attachment == Attachment::kTerminal},
                  .revision = known.job.revision};
}

}  // namespace berth::queue
