#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "compat/commands.h"
#include "compat/job_search.h"
#include "compat/jobs.h"
#include "formats/flags.h"
#include "formats/slurm/values.h"
#include "sys/signals.h"
#include "sys/users.h"

namespace berth::compat {
namespace {

Result<queue::Change> change_for(const Arguments& given) {
  queue::Change change;
  const std::optional<std::string> name = given.last("signal");
  change.signal = TRY(name ? formats::slurm::parse_signal(*name) : SIGKILL);
  if (change.signal != SIGKILL) change.action = JobAction::kSignal;
  if (given.has("batch")) change.scope = SignalScope::kScript;
  if (given.has("full")) change.scope = SignalScope::kFull;
  return change;
}

// Without a filter, an id stands for itself, which is cheaper for a large array.
Result<std::vector<JobId>> chosen_jobs(queue::Client& client, const Arguments& given, std::vector<JobId> ids) {
  const auto filters = [](const GivenOption& option) {
    return is_among(option.name, "account jobname me name nodelist partition qos state user");
  };
  if (std::ranges::none_of(given.options, filters)) {
    if (ids.empty()) return fail("No job identification provided");
    return ids;
  }
  // As from a variable that is not set. It would choose every job.
  for (const GivenOption& option : given.options) {
    if (filters(option) && option.name != "me" && listed(given, option.name).empty())
      return fail("--{} is empty", option.name);
  }
  std::vector<JobId> chosen;
  const auto choose = [&](const ListedJob& job) { chosen.push_back(job.view.id); };
  const JobSearch search{.ids = std::move(ids), .filter = TRY(JobFilter::of(given))};
  TRY(find_jobs(client, search, [&](const ListedJob& job) {
    // Only root cancels other users' jobs by a filter.
    if (!sys::is_root() && job.view.uid != ::geteuid()) return;
    if (given.has("state")) return each_task(job, choose);
    choose(job);
  }));
  return chosen;
}

}  // namespace

Result<int> scancel(Strings words) {
  static const Options table = formats::options_from(
      "account/A= batch/b clusters/M= ctld full/f hurry/H jobname= me name/n= nodelist/w= partition/p= qos/q= quiet/Q "
      "signal/s= state/t= user/u= verbose/v");
  const Arguments given = TRY(parse_arguments(table, std::move(words), Operands::kAnywhere));
  Strings texts;
  for (const std::string& operand : given.operands) append(texts, items_in_list(operand));
  // A job may cancel itself.
  sys::ignore_signal(SIGTERM);
  queue::Client client(TRY(queue::Home::locate()));
  queue::Change change = TRY(change_for(given));
  std::vector<JobId> jobs = TRY(chosen_jobs(client, given, TRY(job_ids_in(texts))));
  std::vector<queue::Refusal> refusals;
  // One call can name only so many. The newest go first, so that none starts because an older one has been cancelled.
  while (!jobs.empty()) {
    const auto first = jobs.end() - std::min<std::ptrdiff_t>(std::ssize(jobs), kMostArrayTasks);
    change.jobs.assign(first, jobs.end());
    jobs.erase(first, jobs.end());
    append(refusals, TRY(client.call<queue::Changed>(change)).refusals);
  }
  int code = 0;
  for (const queue::Refusal& refusal : refusals) {
    // Clients cancel jobs that are long gone, and take an error for a fault.
    const bool is_gone = change.action == JobAction::kCancel && refusal.error.code == ESRCH;
    if (!is_gone || given.has("verbose")) remark("scancel", "error: " + refusal.error.message);
    if (!is_gone) code = 1;
  }
  return code;
}

}  // namespace berth::compat
