#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "cli/job_draft.h"
#include "cli/job_names.h"
#include "cli/named_job.h"
#include "cli/verb.h"
#include "requests/amendment.h"
#include "requests/option_table.h"
#include "sys/files.h"
#include "sys/terminal.h"
#include "sys/users.h"

namespace berth::cli {
namespace {

Result<Submission> recall_own(engines::Engine& engine, const JobId& id) {
  Submission job = TRY(engine.recall(id));
  // The new job would be root's, and would run whatever its owner had written.
  if (job.uid != ::geteuid())
    return fail("job {} belongs to {}, and only its owner can run it again", to_string(id), sys::user_name(job.uid));
  if (job.had_terminal || !job.work.tmux_folder.empty())
    return fail("job {} was interactive", to_string(id)).help("start another with `berth shell` or `berth run --pty`");
  return job;
}

// Those of `chosen` that failed. The user is told of any that have neither failed nor completed.
Result<Indices> failed_among(const NamedJob& job, const Indices& chosen) {
  Indices failed;
  Indices stopped;
  std::size_t known = 0;
  for (const Record& task : job.tasks) {
    const JobState state = task.outcome.state;
    if (!is_over(task)) continue;
    for (const std::uint32_t index : is_array(job.tasks) ? expand(indices_of(task)) : Indices{0}) {
      if (!chosen.contains(index)) continue;
      ++known;
      if (state != JobState::kCompleted) (is_failure(state) ? failed : stopped).insert(index);
    }
  }
  if (is_array(job.tasks) && !stopped.empty())
    sys::tell({.message = fmt::format("left out, as cancelled and not failed: {}", count_of(stopped.size(), "task")),
               .help = fmt::format("to run those too: berth rerun '{}'", name_tasks(job.id.number, stopped))});
  if (failed.empty() && known < chosen.size())
    return fail("nothing of job {} is known to have failed, and not all of it is known to have ended",
                to_string(job.id));
  if (failed.empty()) return fail("nothing of job {} has failed", to_string(job.id));
  if (known < chosen.size())
    sys::tell(fmt::format("left out, as not known to have ended: {}", count_of(chosen.size() - known, "task")));
  return failed;
}

// The engine and the new job see the folder and the umask of the first submission.
Result<> return_to_submission(const Work& work) {
  if (::chdir(work.submit_folder.c_str()) != 0) return os_error(errno, "enter the job's folder", work.submit_folder);
  ::umask(work.umask);
  const std::string& path = work.script_path;
  if (const Result<std::string> now = sys::read_file(path, kLargestScript); now && !now->ends_with(work.script))
    sys::tell({.message = fmt::format("{} has changed since, and the new job runs the copy that the old one had", path),
               .help = "to run the file as it is now, use `berth submit`"});
  return {};
}

Result<int> rerun(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a job").help("for example: berth rerun last --failed");
  JobDraft draft;
  draft.engine = TRY(engine_for(arguments));
  engines::Engine& engine = *draft.engine;
  const std::vector<JobId> named = TRY(parse_job_ids(TRY(numbered(engine, arguments.operands[0]))));
  const std::string word = to_string(named.size() == 1 ? named.front() : JobId{.number = named.front().number});
  const Result<NamedJob> old = find_job(engine, word);
  // A cluster may have forgotten a job whose command berth still has.
  if (!old && (arguments.has("failed") || engine.runs_jobs_here())) return Failure(old.error());
  const JobId id = old ? old->id : TRY(parse_job_id(word));
  Submission job = TRY(recall_own(engine, id));

  // On Slurm, the array may be one that only the script's directives ask for.
  Indices all = expand(requests::array_of(job.request).value_or(Array()).ranges);
  for (const Record& task : all.empty() && old ? old->tasks : TaskList()) all.merge(expand(indices_of(task)));
  Indices chosen = all;
  if (id.task || named.size() > 1) chosen.clear();
  for (const JobId& each : named.size() > 1 ? named : std::vector{id}) {
    if (each.task && !all.contains(*each.task)) return fail("there is no task {}", to_string(each));
    if (each.task) chosen.insert(*each.task);
  }
  if (arguments.has("failed")) chosen = TRY(failed_among(*old, all.empty() ? Indices{0} : chosen));
  if (!all.empty() && (chosen != all || id.task)) requests::keep_to_tasks(job, chosen, engine.dialect());

  requests::forget_conditions(job.request);
  std::vector<GivenOption> options = TRY(with_numbered_dependencies(engine, arguments.options));
  engines::tell_of_ignored(TRY(requests::amend(job, std::move(options), engine.dialect())), engine.dialect());
  TRY(return_to_submission(job.work));
  draft.request = std::move(job.request);
  draft.work = std::move(job.work);
  TRY(check_job(draft));
  TRY(check_program(draft));
  const std::string new_id = TRY(engine.submit(std::move(draft.request), std::move(draft.work)));
  return in_context(fmt::format("job {} is queued", new_id), print(new_id + "\n"));
}

}  // namespace

Verb rerun_verb() {
  return {
      .usage = "JOB [--failed] [OPTIONS]",
      .details =
          R"(The new job has the old one's command, script, folder, environment and request, apart from what the options
change. It does not wait for what the old one waited for. An array's tasks keep their indices and their parameters.

  berth rerun last --failed --mem 64G
  berth rerun 12 --time +2h
  berth rerun '13_[4-9]'
)",
      .options = Options{{"failed", 0, "", "only the tasks that failed, timed out or were lost"}} +
                 requests::options_of(requests::Command::kAmend),
      .most_operands = 1,
      .run = rerun};
}

}  // namespace berth::cli
