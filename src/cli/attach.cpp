#include <unistd.h>

#include <string>
#include <utility>

#include "cli/detached_shell.h"
#include "cli/job_names.h"
#include "cli/named_job.h"
#include "cli/verb.h"
#include "engines/pause.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

// A detached shell is waited for, since it has been asked for in order to be joined.
Result<Record> running_task(engines::Engine& engine, const std::string& word, bool waits_for_start) {
  bool has_told = false;
  for (engines::Pause pause = engine.new_pause();; pause.take()) {
    const NamedJob job = TRY(find_job(engine, word));
    const Record& task = telling_task(job.tasks);
    if (is_over(task)) return fail("job {} has ended", word);
    const bool is_waiting = task.outcome.state != JobState::kRunning;
    if (is_waiting && !waits_for_start) return fail("job {} has not started", word);
    if (job.is_whole_array())
      return bad_input("job {} is an array", word)
          .help(fmt::format("name one of its running tasks, such as {}", task.job));
    if (!is_waiting) return task;
    if (!std::exchange(has_told, true))
      sys::tell(fmt::format("job {} is waiting; Ctrl-C leaves it in the queue", word));
  }
}

Result<int> attach(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a job").help("for example: berth attach 12 -- nvidia-smi");
  const auto engine = TRY(engine_for(arguments));
  const std::string word = TRY(numbered(*engine, arguments.operands[0]));
  const JobId id = TRY(parse_job_id(word));
  Strings command(arguments.operands.begin() + 1, arguments.operands.end());
  const bool terminal = ::isatty(STDIN_FILENO) == 1;

  const std::string tmux_folder = command.empty() ? engine->recall(id).value_or(Submission()).work.tmux_folder : "";
  if (tmux_folder.empty()) {
    if (command.empty()) command = {users_shell()};
    return engine->attach(TRY(running_task(*engine, word, false)), command, terminal);
  }
  if (!terminal)
    return fail("joining a detached shell needs a terminal").help("to run a command in its job, put -- before it");
  // On the node itself, tmux can be reached without the engine.
  if (!engine->runs_jobs_here() && !sys::is_root() && sys::is_folder(tmux_folder))
    return Failure(sys::execute(joining_command(tmux_folder), sys::current_environment()));
  return engine->attach(TRY(running_task(*engine, word, true)), joining_command(tmux_folder), true);
}

}  // namespace

Verb attach_verb() {
  return {
      .usage = "[OPTIONS] JOB [-- COMMAND...]",
      .details =
          R"(It runs the command, or else $SHELL, in the job's folder. That can open only the job's cards, and ends with the
job. For a job of `berth shell --detach`, it returns to that shell. It exits as the command did, or with 125 if it
could not get in.

  berth attach 12 -- nvidia-smi
  berth attach last
)",
      .options = {engine_option()},
      .exits_as_command = true,
      .run = attach};
}

}  // namespace berth::cli
