#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "cli/job_names.h"
#include "cli/verb.h"
#include "requests/qsub_values.h"
#include "sys/users.h"

namespace berth::cli {
namespace {

// A task of a sweep can have a name of its own. Waiting tasks have their array's, and stand for all of it.
Result<Strings> own_jobs_named(engines::Engine& engine, const std::string& name, JobAction action) {
  const std::string as_listed = engine.dialect() == requests::Dialect::kQsub ? requests::qsub_job_name(name) : name;
  std::set<JobId> jobs;
  TRY(engine.each_in_queue(sys::user_name(::geteuid()), [&](const QueueEntry& entry) {
    if (entry.name == as_listed && (action == JobAction::kCancel || entry.state == JobState::kPending))
      jobs.insert(entry.id);
  }));
  Strings ids;
  for (const JobId& job : jobs) {
    if (!job.task || !jobs.contains({.number = job.number})) ids.push_back(to_string(job));
  }
  if (ids.empty())
    return fail("you have no {} named {}", action == JobAction::kCancel ? "job in the queue" : "waiting job",
                quote(name));
  return ids;
}

template <JobAction Action>
Result<int> change(const Arguments& arguments) {
  const std::optional<std::string> name = arguments.last("name");
  if (std::ranges::count(std::array{!arguments.operands.empty(), arguments.has("all"), name.has_value()}, true) != 1)
    return bad_input("give either job ids, --name or --all");
  const auto engine = TRY(engine_for(arguments));
  const Strings jobs = TRY(name ? own_jobs_named(*engine, *name, Action) : numbered(*engine, arguments.operands));
  return TRY(engine->change(Action, jobs)) ? 0 : 1;
}

template <JobAction Action>
Verb change_verb(std::string_view details) {
  return {.usage = "[OPTIONS] JOB... | --name NAME | --all",
          .details = details,
          .options = {{"all", 'a', "", "all of your own jobs"},
                      {"name", 'n', "NAME", "your own jobs that have this name", 1},
                      engine_option()},
          .run = change<Action>};
}

}  // namespace

Verb cancel_verb() {
  return change_verb<JobAction::kCancel>(R"(A running job gets TERM, and KILL ten seconds later (the kill_wait setting).

  berth cancel 12 13_4 '14_[10-99]'
)");
}

Verb hold_verb() {
  return change_verb<JobAction::kHold>(
      "A held job keeps its place. The tasks of an array that are running already go on.\n");
}

Verb release_verb() {
  return change_verb<JobAction::kRelease>("This undoes `berth hold` and `berth submit --hold`.\n");
}

}  // namespace berth::cli
