#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "check/at_submission.h"
#include "cli/job_draft.h"
#include "cli/sweep_options.h"
#include "cli/task_commands.h"
#include "cli/verb.h"
#include "model/placeholders.h"
#include "requests/amendment.h"
#include "requests/option_table.h"
#include "sys/buffered_output.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<std::string> read_script(const std::string& path) {
  Result<std::string> text =
      path == "-" ? sys::read_all(STDIN_FILENO, "the script", kLargestScript) : sys::read_file(path, kLargestScript);
  if (text) return text;
  const bool too_large = text.error().code == EFBIG;
  return Failure(std::move(text.error()))
      .blame(too_large ? Blame::kOperation : Blame::kInput)
      .help(too_large ? "keep data in files of its own; to run a program, put -- before it"
                      : "to queue a command instead of a script, put -- before it");
}

// A file of that name is a script, unless it is a compiled program. Any other word is a command if it can be run.
bool is_command(const std::string& word) {
  const std::optional<struct stat> status = sys::status_of(word);
  if (word == "-" || (status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))) return false;
  if (status && S_ISREG(status->st_mode)) {
    constexpr std::string_view kElf = "\177ELF";
    std::string start(kElf.size(), '\0');
    const Result<sys::Fd> file = sys::open_file(word, O_RDONLY);
    if (file && (::read(file->get(), start.data(), start.size()) < 0 || start != kElf)) return false;
  }
  return sys::find_program(word, sys::variable("PATH"), ".").has_value();
}

struct Drafting {
  Arguments arguments;  // A script's directives are added at the front, once the request has been read.
  std::unique_ptr<engines::Engine> engine;
  Work work;

  Result<JobDraft> finish(std::string_view name, const requests::JobScript& script = {}, std::string_view path = "") {
    Request request = TRY(read_request(arguments, *engine, requests::Command::kSubmit, script, path));
    for (const requests::Directive& each : script.directives)
      arguments.options.insert(arguments.options.begin(), each.option);
    return draft_job(std::move(engine), std::move(request), std::move(work), name);
  }
};

Result<JobDraft> draft_from_script(Drafting& draft, const std::string& text, const std::string& path) {
  const Strings& operands = draft.arguments.operands;
  const std::string name = path == "-" ? "script" : sys::name_of(path);
  Work& work = draft.work;
  if (draft.engine->takes_sbatch_options()) {
    if (text.empty()) return bad_input("{} is empty", path);
    work.argv = operands;
    work.script = text;
    return draft.finish(name);
  }
  const requests::JobScript script = TRY(script_for(*draft.engine, text, path));
  if (script.first_late_directive != 0) {
    sys::tell(fmt::format("{}:{}: #SBATCH after the first command is ignored, as it is by Slurm", path,
                          script.first_late_directive));
  }
  work.argv = script.interpreter;
  work.argv.insert(work.argv.end(), operands.begin() + 1, operands.end());
  work.script = script.text;
  work.script_position = static_cast<std::uint32_t>(script.interpreter.size());
  work.slurm_variables = !script.directives.empty();
  return draft.finish(name, script, path);
}

Result<JobDraft> draft_what_is_given(Drafting& draft) {
  const Strings& operands = draft.arguments.operands;
  const std::optional<std::string> lines = draft.arguments.last("commands");
  const std::optional<std::string> wrapped = draft.arguments.last("wrap");
  if (lines && (wrapped || !operands.empty())) return bad_input("with --commands, give no other command or script");
  if (wrapped && !operands.empty()) return bad_input("with --wrap, give no other command or script");
  if (lines) {
    draft.work.argv = shell_for_lines();
    return draft.finish(*lines == "-" ? "commands" : sys::name_of(*lines));
  }
  if (wrapped) {
    draft.work.argv = {"/bin/sh", "-c", *wrapped};
    draft.work.slurm_variables = true;
    return draft.finish("wrap");
  }
  if (operands.empty())
    return bad_input("there is no script or command to queue")
        .help("for example: berth submit --gpus 1 python train.py");

  const std::string& first = operands.front();
  if (draft.arguments.after_dashes || is_command(first)) {
    draft.work.argv = operands;
    return draft.finish(sys::name_of(first));
  }
  const std::string text = TRY(read_script(first));
  if (const auto status = sys::status_of(first); first != "-" && status && S_ISREG(status->st_mode))
    draft.work.script_path = sys::resolve_path(TRY(sys::working_folder()), first);
  return draft_from_script(draft, text, first);
}

Result<int> list_tasks(const JobDraft& job) {
  const TaskCommands commands(job.work);
  const std::optional<Array> array = requests::array_of(job.request);
  if (!array) return print(as_typed(TRY(commands.command_of(std::nullopt))) + "\n");
  sys::BufferedOutput output;
  for (const std::uint32_t index : expand(array->ranges)) {
    const std::string name = fill_in(job.request.name, commands.parameters_of(index));
    const Strings command = TRY(commands.command_of(index));
    output.write(
        fmt::format("{}\t{}{}\n", index, name == job.request.name ? "" : printable(name) + "\t", as_typed(command)));
  }
  TRY(output.finish());
  return 0;
}

Result<int> test_only(const JobDraft& job) {
  const Explanation answer = TRY(job.engine->explain_request(job.request, job.work.script));
  sys::tell({.message = answer.summary, .help = answer.help});
  return answer.verdict == Explanation::Verdict::kCannotRun ? 1 : 0;
}

// A plain command is not checked, so its submission takes no longer.
std::string faults_in_draft(const JobDraft& job, const Arguments& given) {
  if (job.work.script.empty() || given.has("quiet")) return "";
  check::Submitted submitted{.path = given.operands.front() == "-" ? "script" : given.operands.front(),
                             .script = job.work.script,
                             .prefix = "#SBATCH",
                             .is_for_this_hosts_slurm = job.engine->takes_sbatch_options()};
  for (const GivenOption& option : given.options)
    submitted.options.push_back(fmt::format("--{}{}{}", option.name, option.value.empty() ? "" : "=", option.value));
  return check::faults_at_submission(submitted);
}

// As `sbatch --wait` does.
Result<int> exit_as_job(engines::Engine& engine, const std::string& id) {
  const Tally tally = TRY(engine.wait({id}, {}));
  int highest = 0;
  for (const Record& task : tally.examples)
    highest = std::max({highest, 1, task.outcome.signal ? 0 : task.outcome.exit_code.value_or(0)});
  return highest;
}

Result<int> submit(const Arguments& arguments) {
  std::string unsaid;
  std::optional<sys::ToldInto> quiet;
  if (arguments.has("quiet")) quiet.emplace(unsaid);

  Drafting draft{.arguments = arguments};
  draft.engine = TRY(engine_for(arguments));
  draft.work.sweep = TRY(read_sweep(arguments));
  if (!draft.work.sweep.empty()) {
    GivenOption array = TRY(array_option_for(draft.work.sweep, arguments));
    std::erase_if(draft.arguments.options, [](const GivenOption& option) { return option.name == "array"; });
    draft.arguments.options.push_back(std::move(array));
  }
  JobDraft job = TRY(draft_what_is_given(draft));
  TRY(check_program(job));
  tell_of_unused_parameters(job.request, job.work);
  if (arguments.has("dry-run")) return list_tasks(job);
  if (draft.arguments.has("test-only")) return test_only(job);

  static_cast<void>(sys::write_all(STDERR_FILENO, faults_in_draft(job, arguments), "standard error"));
  const std::string id = TRY(job.engine->submit(std::move(job.request), std::move(job.work)));
  TRY(in_context(fmt::format("job {} is queued", id), print(id + "\n")));
  return draft.arguments.has("wait") ? exit_as_job(*job.engine, id) : 0;
}

}  // namespace

Verb submit_verb() {
  return {
      .usage =
          "[OPTIONS] SCRIPT [ARGUMENT...]\n       berth submit [OPTIONS] [--] COMMAND...\n       berth submit "
          "[OPTIONS] --commands FILE",
      .details =
          R"(A script is copied now, and "-" reads it from standard input. Its #SBATCH lines are honoured, and options
given here override them. Without --output, `berth logs JOB` shows the output. In later commands, `last` names the job.

  berth submit --gpus 4 train.sh
  berth submit --gpus 1 --param lr=0.1,0.01 --param seed=1,2,3 --array %4 python train.py --lr {lr} --seed {seed}
  berth submit --after last --notify 'curl -d "$BERTH_MESSAGE" ntfy.sh/my-runs' python report.py
)",
      .options = requests::options_of(requests::Command::kSubmit) + sweep_options() +
                 Options{{"dry-run", 0, "", "list the tasks, and submit nothing", 1}},
      .operands = Operands::kEndOptions,
      .run = submit};
}

}  // namespace berth::cli
