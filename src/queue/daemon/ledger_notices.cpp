// The part of the ledger that stores notices. Each is in the same commit as its event, so a crash loses none.
#include <utility>

#include "model/notices.h"
#include "queue/daemon/ledger.h"

namespace berth::queue {

void Ledger::give_notice(const Notice& notice) {
  Job& job = jobs_.at(notice.job.number).job;
  if (!is_notice_due(job, notice.event)) return;
  job.notices_given = job.notices_given | NoticeEvents{notice.event};
  to_store_.insert(job.number);
  store_.add_notice(job.uid, notice);
}

void Ledger::note_requeue(LiveJob& live, const RunningTask& task, const Outcome& outcome) {
  if (outcome.state == JobState::kPreempted || task.state.requests.requeued_by != live.job.user)
    give_notice({.job = task.id,
                 .event = NoticeEvent::kPreempt,
                 .name = task.name,
                 .outcome = outcome,
                 .what = "was stopped, and waits to run again: " + outcome.reason});
  if (!live.job.request.array) live.job.notices_given = {};
}

void Ledger::note_end(const Job& job) {
  const NoticeEvents wanted = job.request.notice_events;
  if (!wanted.has(NoticeEvent::kEnd) && !wanted.has(NoticeEvent::kFail)) return;
  const JobId id{.number = job.number};
  const Result<TaskCounts> counts = store_.count_ended(id);
  const Result<Outcome> outcome = store_.worst_outcome(job.number);
  if (!counts || !outcome) return store_.fail_transaction(counts ? outcome.error() : counts.error());
  const Notice notice = end_notice(id, job.request.name, *outcome, *counts);
  if (notice.told_as(wanted)) store_.add_notice(job.uid, notice);
}

}  // namespace berth::queue
