#include <cerrno>
#include <map>

#include "cli/verb.h"
#include "engines/history.h"
#include "queue/attempt_file.h"
#include "sync/sync.h"
#include "sys/files.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

// On a full disk the daemon cannot store a task's end, and lists it as running. Its attempt file knows better.
bool is_running(const queue::Home& home, const JobId& task) {
  const Result<queue::AttemptFile> file = queue::AttemptFile::open(home.attempt_file(task));
  return file ? !file->read().ending : file.error().code != ENOENT;
}

// The output that the queue kept for tasks that are over and last wrote before then.
Result<Strings> old_logs(const queue::Home& home, engines::Engine& engine, Time before) {
  std::map<JobId, std::string> logs;
  for (const std::string& name : sys::list_folder(home.logs_folder())) {
    std::string path = sys::resolve_path(home.logs_folder(), name);
    const std::optional<JobId> task = queue::job_of_file(name);
    const auto status = sys::status_of(path);
    if (task && status && Time(Seconds(status->st_mtime)) < before) logs.emplace(*task, std::move(path));
  }
  if (logs.empty()) return Strings();
  if (!home.is_mine()) return fail("only the owner of {} may delete its logs", home.folder());
  // A task that waits to run again will add to its log.
  const Result<> listed = engine.each_in_queue("", [&](const QueueEntry& entry) {
    if (entry.state == JobState::kRunning) return;
    logs.erase(entry.id);
    for (const std::uint32_t index : expand(entry.tasks)) logs.erase({.number = entry.id.number, .task = index});
  });
  // The daemon may need the room before it can start.
  if (!listed) sys::tell(Failure(listed.error()).in("the logs of requeued jobs cannot be told from others").error());
  Strings paths;
  for (auto& [task, path] : logs) {
    if (!is_running(home, task)) paths.push_back(std::move(path));
  }
  return paths;
}

Result<int> prune(const Arguments& arguments) {
  const std::optional<std::string> moment = arguments.last("before");
  if (!moment) return bad_input("say what to delete").help("for example: berth history prune --before 365d");
  const Time before = TRY(in_context("--before", parse_moment(*moment, sys::now())));
  const bool dry_run = arguments.has("dry-run");
  const queue::Home home = TRY(queue::Home::locate());
  const auto engine = TRY(engine_for(arguments));

  // Logs go first: that is what makes room on a full disk.
  const Strings logs = TRY(arguments.has("logs") ? old_logs(home, *engine, before) : Strings());
  for (const std::string& path : logs) {
    if (!dry_run && ::unlink(path.c_str()) != 0) return os_error(errno, "delete", path);
  }
  const std::unique_ptr<history::Store> store = TRY(engines::history_to_change(home));
  TRY(engine->flush_history());
  // Or else what is still here would come back with the next sync.
  if (!dry_run) TRY(sync::sync_history(engines::registry(), home, {.since = sys::now()}));
  const std::uint64_t records = TRY(store->prune(before, dry_run));
  if (!dry_run && sys::exists(home.history_file())) TRY(TRY(home.write_history(Seconds(30)))->prune(before, false));
  if (!dry_run) TRY(engine->forget(before));
  return print(fmt::format("{} {}{} from before {}\n", dry_run ? "would delete" : "deleted",
                           count_of(records, "record"),
                           arguments.has("logs") ? " and " + count_of(logs.size(), "log") : "", format_local(before)));
}

}  // namespace

Verb history_prune_verb() {
  return {.usage = "--before TIME [OPTIONS]",
          .details = R"(Nothing is ever deleted unless you ask. To keep a copy first:

  berth history export --until 365d > old.jsonl && berth history prune --before 365d
)",
          .options = {{"before", 0, "TIME", "delete the records of jobs that had ended by then: 2026-03-02, 365d"},
                      {"logs", 0, "", "also delete the output that berth kept for `berth logs`"},
                      {"dry-run", 'n', "", "only say how much would be deleted"},
                      engine_option()},
          .most_operands = 0,
          .run = prune};
}

}  // namespace berth::cli
