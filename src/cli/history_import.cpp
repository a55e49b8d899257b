#include "cli/history_import_files.h"
#include "cli/history_import_logs.h"
#include "cli/verb.h"
#include "engines/history.h"
#include "engines/registry.h"
#include "sys/environment.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

// Once the hooks are installed, `history` reads the system's folder instead.
void tell_if_only_personal(const queue::Home& home) {
  if (home.is_system() || !sys::variable("BERTH_HOME").empty()) return;
  const Result<const engines::EngineEntry*> engine = engines::engine_of_host("");
  if (!engine || (*engine)->capabilities.runs_jobs_here) return;
  if (!home.settings().value_or(config::Settings()).database.empty()) return;
  sys::tell(Error{
      .message = fmt::format("these are in your own history, in {}, since this host has no shared one", home.folder()),
      .help =
          fmt::format("for every user to see them, install what `berth setup {}` writes, and import them again as root",
                      (*engine)->setup_target.name)});
}

Result<int> import_records(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a file to import, or - for standard input");
  const queue::Home home = TRY(queue::Home::locate());
  const std::unique_ptr<history::Store> store = TRY(engines::history_to_change(home));
  history::Intake intake(*store);
  ImportReader reader(intake);
  for (const std::string& path : arguments.operands) TRY(reader.read(path));
  ImportedLogs logs = reader.take_logs();
  for (const auto& [engine, log] : logs.of_engines) TRY(log->add_to_history(source_of_engine_log(arguments), intake));
  // The jobs go first, since a fault gets its card's UUID from them.
  TRY(intake.flush());
  if (logs.kernel) {
    const importers::KernelLogOrigin origin = TRY(origin_of_kernel_log(arguments));
    if (const Result<> added = import_kernel_log(*std::move(logs.kernel), origin, intake); !added)
      reader.complain(added.error());
    TRY(intake.flush());
  }
  const bool is_whole = reader.end_complaints();
  const history::Changes& total = intake.total();
  TRY(print(fmt::format("{} added, {} updated, {} already there\n", total.added, total.updated, total.unchanged)));
  if (total.added > 0) tell_if_only_personal(home);
  return is_whole ? 0 : 2;
}

}  // namespace

Verb history_import_verb() {
  return {
      .usage = "[OPTIONS] FILE...",
      .details =
          R"(Importing twice changes nothing. A line that cannot be read is reported, the others are imported, and the
exit code is 2.

  ssh other-server berth history export | berth history import -
  berth history import --assume-layout $(ls -rt /var/log/slurm/slurmd.log*)
  journalctl -o short-iso _TRANSPORT=kernel | berth history import -

Give slurmd's logs one host at a time, the oldest first. They may be compressed with gzip.
)",
      .options = {{"host", 0, "NODE", "the node whose logs these are (default this one)"},
                  {"boot", 0, "TIME", "when it started, for a kernel log that gives only the seconds since"},
                  {"cluster", 0, "NAME", "its cluster (default this one's)"},
                  {"assume-layout", 0, "", "take each minor number in the logs for the card that has it today"},
                  {"cards", 0, "FILE", "likewise, from the node's `berth gpus --engine local --json`"}},
      .run = import_records};
}

}  // namespace berth::cli
