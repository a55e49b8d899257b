#include "cli/job_draft.h"

#include <algorithm>
#include <cerrno>

#include "cli/job_names.h"
#include "model/placeholders.h"
#include "queue/notice_delivery.h"
#include "queue/streams.h"
#include "requests/inheritance.h"
#include "requests/option_table.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/limits.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

std::string folder_of(const JobDraft& job) {
  return job.request.folder.empty() ? job.work.submit_folder
                                    : sys::resolve_path(job.work.submit_folder, job.request.folder);
}

// Whether the text differs from task to task.
bool varies(const JobDraft& job, const std::string& text) {
  return std::ranges::any_of(job.work.sweep.names(),
                             [&](const std::string& name) { return has_placeholder(text, name); });
}

Result<> check_paths(const JobDraft& job) {
  if (job.request.has_dependencies() || !job.engine->runs_jobs_here() || varies(job, job.request.folder)) return {};
  const std::string folder = folder_of(job);
  if (::access((folder + "/.").c_str(), X_OK) != 0) return os_error(errno, "enter the folder", folder);
  Streams streams = job.request.streams;
  if (varies(job, streams.input)) streams.input.clear();
  return queue::check_streams(streams, folder);
}

}  // namespace

Result<Request> read_request(const Arguments& arguments, engines::Engine& engine, requests::Command command,
                             const requests::JobScript& script, std::string_view path) {
  const std::vector<GivenOption> options = TRY(with_numbered_dependencies(engine, arguments.options));
  requests::RequestBuilder builder(engine.dialect());
  if (command == requests::Command::kSubmit) {
    for (const GivenOption& option : requests::personal_defaults(sys::current_environment()))
      TRY(in_context("BERTH_NOTIFY_ON", builder.apply(option)));
  }
  for (const requests::Directive& directive : script.directives) {
    if (requests::is_left_to(directive.option, requests::Command::kDirective)) continue;
    TRY(in_context(fmt::format("{}:{}", path, directive.line), builder.apply(directive.option)));
  }
  for (const GivenOption& option : options) {
    if (!requests::is_left_to(option, command)) TRY(builder.apply(option, options));
  }
  Request request = TRY(builder.finish());
  engines::tell_of_ignored(builder.ignored(), engine.dialect());
  return request;
}

Result<requests::JobScript> script_for(const engines::Engine& engine, std::string_view text, std::string_view path) {
  // Grid Engine's scripts often have no #! line.
  const bool is_bare = !engine.runs_jobs_here() && !trim(text).empty() && !contains(text.substr(0, 5), "#!");
  if (engine.takes_sbatch_options() || is_bare) return requests::JobScript{.text = text, .interpreter = {"/bin/sh"}};
  return requests::read_job_script(text, path);
}

Result<JobDraft> draft_job(std::unique_ptr<engines::Engine> engine, Request request, Work work, std::string_view name) {
  JobDraft job{.request = std::move(request), .engine = std::move(engine)};
  if (job.request.name.empty() && job.engine->runs_jobs_here()) job.request.name = shorten(name, kLongestName);
  work.title = name;
  requests::Inheritance inherited =
      requests::inherited_by(job.request, {.environment = sys::current_environment(), .limits = sys::soft_limits()});
  work.environment = std::move(inherited.environment);
  work.limits = std::move(inherited.limits);
  work.submit_folder = TRY(sys::working_folder());
  work.umask = ::umask(0);
  ::umask(work.umask);
  job.work = std::move(work);
  if (const std::string& binding = job.request.gpu_binding; !binding.empty())
    sys::set_variable(job.work.environment, "SLURM_GPU_BIND", binding);
  if (job.request.overcommits) sys::set_variable(job.work.environment, "SLURM_OVERCOMMIT", "1");
  TRY(check_job(job));
  return job;
}

Result<> check_job(const JobDraft& job) {
  TRY(validate(job.request, job.work));
  if (job.engine->runs_jobs_here() && !job.request.notices.mail_events.empty()) {
    if (const Result<std::string> found = queue::find_sendmail(job.work.environment); !found)
      sys::tell(Failure(found.error()).in("--mail-type will send nothing").error());
  }
  return check_paths(job);
}

Result<> check_program(const JobDraft& job) {
  if (job.request.has_dependencies() || !job.engine->runs_jobs_here()) return {};
  if (varies(job, job.work.argv.at(0)) || varies(job, job.request.folder)) return {};
  TRY(sys::find_program(job.work.argv.at(0), sys::find_variable(job.work.environment, "PATH"), folder_of(job)));
  return {};
}

Result<int> run_attached(const Arguments& arguments, Strings command, Manner manner) {
  std::unique_ptr<engines::Engine> engine = TRY(engine_for(arguments));
  Request request = TRY(read_request(arguments, *engine, requests::Command::kRun));
  if (!engine->takes_sbatch_options() && request.tasks > 1)
    return fail("--ntasks is not supported here: the command runs once")
        .help("use --cpus, several steps, or the srun of `berth setup slurm-commands`");
  request.is_shell = manner == Manner::kShell;
  const std::string name = request.is_shell ? "shell" : sys::name_of(command.front());
  JobDraft job = TRY(draft_job(std::move(engine), std::move(request), {.argv = std::move(command)}, name));
  if (const Result<> found = check_program(job); !found) {
    sys::tell(found.error());
    return sys::exit_code_for(found.error());
  }
  return job.engine->run(std::move(job.request), std::move(job.work),
                         manner != Manner::kPlain && ::isatty(STDIN_FILENO) == 1);
}

}  // namespace berth::cli
