#include <cerrno>
#include <set>

#include "cli/verb.h"
#include "engines/history.h"
#include "sync/sync.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::cli {
namespace {

// The output that the queue kept for jobs that are over and last wrote before then.
Result<Strings> old_logs(const queue::Home& home, engines::Engine& engine, Time before) {
  const Strings names = sys::list_folder(home.logs_folder());
  if (names.empty()) return Strings();
  std::set<JobNumber> live;
  const engines::QueueListing listing = TRY(engine.queue("", std::nullopt));
  for (const QueueEntry& entry : listing.entries) live.insert(entry.id.number);
  Strings paths;
  for (const std::string& name : names) {
    std::string path = sys::resolve_path(home.logs_folder(), name);
    const std::optional<JobId> job = queue::job_of_file(name);
    const auto status = sys::status_of(path);
    if (job && !live.contains(job->number) && status && Time(Seconds(status->st_mtime)) < before)
      paths.push_back(std::move(path));
  }
  return paths;
}

Result<int> prune(const Arguments& arguments) {
  const std::optional<std::string> moment = arguments.last("before");
  if (!moment) return bad_input("say what to delete").help("for example: berth history prune --before 365d");
  const Time before = TRY(in_context("--before", parse_moment(*moment, sys::now())));
  const bool dry_run = arguments.has("dry-run");
  const queue::Home home = TRY(queue::Home::locate());
  const std::unique_ptr<history::Store> store = TRY(engines::history_to_change(home));
  const auto engine = TRY(engine_for(arguments));

  // Logs go first: that is what makes room on a full disk.
  const Strings logs = TRY(arguments.has("logs") ? old_logs(home, *engine, before) : Strings());
  for (const std::string& path : logs) {
    if (!dry_run && ::unlink(path.c_str()) != 0) return os_error(errno, "delete", path);
  }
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
