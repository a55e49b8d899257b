// The part of the ledger that changes what a job asks for, and that brings ended tasks back.
#include <utility>

#include "base/text.h"
#include "queue/daemon/ledger.h"

namespace berth::queue {

void Ledger::update(Job job, std::string_view payload) {
  LiveJob& live = jobs_.at(job.number);
  // All that was worked out from the request is taken back, and worked out again.
  scheduler_.set_ready(as_waiting(live), 0, clock_.now());
  if (live.job.request.begin) deferred_.erase({*live.job.request.begin, job.number});
  if (live.job.request.resources.gpus > 0) --gpu_jobs_;
  change_footprint(job.uid, live.job.footprint, 0);
  remove_dependencies(live.job);

  job.payload_hash = stable_hash(payload);
  live.job = std::move(job);
  take_up_request(live.job);
  store_.update_job(live.to_store());
  store_.update_payload(live.job.number, payload);
  note_change(live);
}

void Ledger::set_name_and_limit(const JobId& id, std::string name, std::optional<Seconds> time_limit) {
  RunningTask& task = running_.at(id);
  Job& job = jobs_.at(id.number).job;
  // The new limit is worth a notice of its own.
  if (!job.request.array && task.time_limit != time_limit) {
    job.notices_given = job.notices_given.without({NoticeEvent::kLimit});
    to_store_.insert(job.number);
  }
  task.name = std::move(name);
  task.time_limit = time_limit;
  store_.put_task(row_for(task), false);
  changed_.insert(id.number);
}

Result<std::uint64_t> Ledger::revive(const JobId& id, Job job) {
  const std::vector<StoredTask> tasks = TRY(store_.reopen_tasks(id));
  if (tasks.empty()) return 0;
  if (!jobs_.contains(id.number)) {
    // What it waited for the first time has no more say.
    job.after.clear();
    job.held.clear();
    job.restarts.clear();
    job.notices_given = {};
    archive_.revive(job);
    insert(std::move(job)).waiting.clear();
  }
  LiveJob& live = jobs_.at(id.number);
  for (const StoredTask& task : tasks) {
    const std::uint32_t index = task.id.task.value_or(0);
    live.waiting.insert(index);
    std::erase_if(live.job.restarts, [&](const Restart& each) { return each.task == index; });
    live.job.restarts.push_back({.task = index, .count = task.record.attempt + 1});
  }
  last_tally_ = {};
  to_store_.insert(id.number);
  note_change(live);
  return tasks.size();
}

}  // namespace berth::queue
