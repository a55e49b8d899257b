#include "engines/slurm/completion.h"

#include <algorithm>
#include <set>

#include "check/this_host.h"
#include "engines/slurm/accounting.h"
#include "engines/slurm/late_evidence.h"
#include "model/record_join.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/spawn.h"

namespace berth::engines::slurm {
namespace {

// Each job that has ended gets the cards of its latest attempt, from all of its nodes, in its AdminComment.
Result<> write_admin_comments(history::Store& store, const std::vector<Record>& completed, CompletionReport& report) {
  std::set<std::string> commented_jobs;
  for (const Record& record : completed) {
    if (record.gpus.empty() || !has_ended(record.outcome.state)) continue;
    if (!commented_jobs.insert(record.own_number()).second) continue;
    std::vector<Record> attempts = join_nodes(TRY(history::find_all(store, {.job = record.own_number()})));
    std::erase_if(attempts, [&](const Record& each) {
      return each.own_number() != record.own_number() || each.cluster != record.cluster;
    });
    if (attempts.empty()) continue;  // The job has been pruned meanwhile.
    if (const Result<> written = write_admin_comment(attempts.back()); !written)
      report.troubles.push_back(written.error());
  }
  return {};
}

Result<> find_slurms_commands() {
  if (sys::find_program("squeue", sys::variable("PATH"), ".")) return {};
  return fail("squeue is not on the PATH, so Slurm could not be asked for the jobs' names, states and steps")
      .help("add Slurm's commands to the PATH; for the timer, run `berth setup slurm` again where they are on it");
}

// The controller can complete a record before slurmdbd has heard of all its steps.
Result<std::uint64_t> add_late_steps(history::Store& store, const std::string& host) {
  const Time now = sys::now();
  std::vector<Record> recent = TRY(history::find_all(store, {.host = host, .since = now - std::chrono::hours(1)}));
  std::erase_if(recent, [&](const Record& record) {
    const auto lacks_end = [](const JobStep& step) { return !step.ended; };
    return !record.progress().is_from_engine || !record.ended ||
           (now - *record.ended > kAccountingLag && std::ranges::none_of(record.steps.all(), lacks_end));
  });
  add_accounted_steps(recent);
  return recent.empty() ? 0 : TRY(store.add(recent)).updated;
}

Result<> complete_stored(history::Store& store, const history::Query& incomplete, const config::Settings& settings,
                         CompletionReport& report) {
  if (!check::has_slurm().value_or(false)) return {};
  std::vector<Record> records = TRY(history::find_all(store, incomplete));
  std::erase_if(records, [](const Record& record) { return record.engine != "slurm"; });
  if (const Result<> found = find_slurms_commands(); !found && (!records.empty() || settings.engine == "slurm")) {
    if (std::ranges::count(report.troubles, found.error().message, &Error::message) == 0)
      report.troubles.push_back(found.error());
    return {};
  }
  // This comes first, so that `sacct` is not asked twice about the jobs that are completed now.
  report.completed += TRY(add_late_steps(store, incomplete.host));
  std::vector<Record> completed = complete(records, settings.admin_comment);
  add_accounted_steps(completed);
  report.completed += TRY(store.add(completed)).updated;
  if (!settings.admin_comment) return {};
  return write_admin_comments(store, completed, report);
}

}  // namespace

RecordCompletion record_completion() {
  return {.complete_stored = complete_stored,
          .complete_running = complete_cards_from_controller,
          .add_steps = add_accounted_steps};
}

}  // namespace berth::engines::slurm
