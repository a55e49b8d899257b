#include "engines/slurm/completion.h"

#include <set>

#include "check/this_host.h"
#include "engines/slurm/accounting.h"
#include "engines/slurm/late_evidence.h"
#include "model/record_join.h"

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

Result<> complete_stored(history::Store& store, const history::Query& incomplete, const config::Settings& settings,
                         CompletionReport& report) {
  if (!check::has_slurm().value_or(false)) return {};
  std::vector<Record> records = TRY(history::find_all(store, incomplete));
  std::erase_if(records, [](const Record& record) { return record.engine != "slurm"; });
  const std::vector<Record> completed = complete(records, settings.admin_comment);
  report.completed += TRY(store.add(completed)).updated;
  if (!settings.admin_comment) return {};
  return write_admin_comments(store, completed, report);
}

}  // namespace

RecordCompletion record_completion() {
  return {.complete_stored = complete_stored, .complete_running = complete_cards_from_controller};
}

}  // namespace berth::engines::slurm
