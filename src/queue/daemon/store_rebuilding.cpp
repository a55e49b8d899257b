#include "queue/daemon/store_rebuilding.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <set>
#include <vector>

#include "sys/file_identity.h"
#include "sys/files.h"

namespace berth::queue {
namespace {

struct Losses {
  std::vector<JobNumber> commands;
  std::uint64_t outcomes = 0;
  bool has_all_ended_tasks = true;
};

// A task of a live job that has no row would be taken for one that waits, and would run again.
void fill_gaps(const Ledger& ledger, const LiveJob& live, const std::set<JobId>& copied, Store& fresh, Losses& losses) {
  if (!live.job.request.array) return;
  for (const std::uint32_t index : expand(live.job.request.array->ranges)) {
    const JobId id = live.job.task_id(index);
    if (ledger.is_live(id) || copied.contains(id)) continue;
    StoredTask row = ledger.row_for(live.job, index);
    row.record.outcome = {.reason = "its outcome was lost with queue.db, and may be in history"};
    row.record.ended = live.job.submitted;
    fresh.put_task(row, false);
    fresh.mark_published(id);  // It must not replace what history knows.
    ++losses.outcomes;
  }
}

// What cannot be read is left out, as if it had expired.
void copy_ended_jobs_and_notices(Store& old, const Ledger& ledger, Store& fresh) {
  static_cast<void>(old.each_ended_job([&](const Store::EndedJob& ended) {
    const std::optional<std::string> payload = old.verified_payload(ended.job);
    if (!payload || ledger.find(ended.job.number) != nullptr) return;
    // A job of another queue, whose file was copied over this one, has another token than the task that was kept.
    const std::optional<StoredTask> task = fresh.task({.number = ended.job.number}).value_or(std::nullopt);
    if (!task || task->token != ended.job.token) return;
    fresh.add_job(ended.job, *payload);
    fresh.keep_job(ended.job, ended.ended);
  }));
  for (const uid_t user : old.users_with_notices().value_or(std::vector<uid_t>())) {
    for (const Store::StoredNotice& stored :
         old.notices_of(user, INT64_MAX).value_or(std::vector<Store::StoredNotice>())) {
      if (stored.notice) fresh.add_notice(user, *stored.notice);
    }
  }
}

Losses copy_queue(Store& old, const Ledger& ledger, Store& fresh) {
  Losses losses;
  std::set<JobId> copied;  // Only the tasks of live jobs.
  const Result<> scanned = old.each_ended_task([&](const StoredTask& row, bool is_unseen, bool is_published) {
    if (row.record.cluster != ledger.cluster() || ledger.is_live(row.id)) return;
    fresh.put_task(row, is_unseen);
    if (is_published) fresh.mark_published(row.id);
    if (ledger.find(row.id.number) != nullptr) copied.insert(row.id);
  });
  losses.has_all_ended_tasks = scanned.has_value();
  for (const StoredTask& row : old.earlier_attempts().value_or(std::vector<StoredTask>())) {
    if (row.record.cluster == ledger.cluster()) fresh.put_earlier_attempt(row);
  }
  for (const auto& [number, live] : ledger.jobs()) {
    const std::optional<std::string> payload = old.verified_payload(live.job);
    if (!payload) losses.commands.push_back(number);
    fresh.add_job(live.to_store(), payload.value_or(""));
    fill_gaps(ledger, live, copied, fresh, losses);
  }
  for (const auto& [id, task] : ledger.running()) fresh.put_task(ledger.row_for(task), false);
  copy_ended_jobs_and_notices(old, ledger, fresh);
  ledger.save_past_use(fresh);
  ledger.calendar().save(fresh);
  fresh.set("last_number", std::to_string(ledger.last_number()));
  return losses;
}

void remove_database(const std::string& path) {
  ::unlink(path.c_str());
  ::unlink((path + "-wal").c_str());
}

Result<Losses> write_draft(const std::string& draft, Store& old, const Ledger& ledger) {
  remove_database(draft);
  Store fresh = TRY(Store::create_successor(draft, old));
  Losses losses = copy_queue(old, ledger, fresh);
  TRY(fresh.commit());
  TRY(fresh.empty_log());
  return losses;
}

}  // namespace

Result<std::string> rebuild_store(const Home& home, Store& store, Ledger& ledger) {
  const std::string path = home.queue_file();
  const std::string draft = path + ".new";
  const Result<Losses> losses = write_draft(draft, store, ledger);
  if (!losses) {
    remove_database(draft);
    return Failure(losses.error());
  }
  Strings words;
  for (const std::string& file : store.changed_files()) {
    const std::string aside = TRY(sys::set_aside(file));
    if (!aside.empty()) words.push_back("what was found in its place is now " + aside);
  }
  // The log goes first, since SQLite would apply it to the new file.
  ::unlink((path + "-wal").c_str());
  if (::rename(draft.c_str(), path.c_str()) != 0) return os_error(errno, "replace", path);
  remove_database(draft);
  sys::sync_folder(home.folder());
  store = TRY(Store::open(home));
  TRY(ledger.archive().load());

  std::uint64_t failed = 0;
  const Outcome outcome{.state = JobState::kFailed, .reason = "its command was lost when queue.db was written over"};
  for (const JobNumber number : losses->commands)
    failed += ledger.feed_waiting({.number = number}, lifecycle::event::Withdrawn{outcome});
  if (failed > 0) words.push_back(fmt::format("{} lost the command and failed", count_of(failed, "waiting task")));
  if (losses->outcomes > 0 || !losses->has_all_ended_tasks)
    words.emplace_back("some ended jobs are now only in history");
  words.insert(words.begin(), "the daemon has written the queue out again");
  return join(words, "; ");
}

}  // namespace berth::queue
