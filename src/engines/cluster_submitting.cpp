// The part of ClusterEngine that submits and changes jobs, and remembers what was submitted.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <utility>

#include "engines/cluster_engine.h"
#include "engines/cluster_notices.h"
#include "engines/output_folders.h"
#include "model/placeholders.h"
#include "requests/amendment.h"
#include "requests/option_table.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/terminal.h"
#include "sys/users.h"

namespace berth::engines {
namespace {

// The engine gives all of an array's tasks one name and one folder, and opens their files before berth's script runs.
Result<> check_placeholders(const Submission& job, std::string_view engine_title) {
  const Request& request = job.request;
  const auto has_any = [names = job.work.sweep.names()](const std::string& text) {
    return std::ranges::any_of(names, [&](const std::string& name) { return has_placeholder(text, name); });
  };
  for (const std::string& path :
       {request.streams.output, request.streams.error, request.streams.input, request.folder}) {
    if (has_any(path))
      return fail("{} cannot fill in the parameters in {}", engine_title, quote(path))
          .help("in a file's name, %a is the task's index; `berth show JOB_INDEX` gives its parameters");
  }
  if (has_any(request.name))
    sys::tell(fmt::format("{} lists all of the tasks as {}; each has its own name in $BERTH_JOB_NAME and `berth show`",
                          engine_title, quote(request.name)));
  return {};
}

Request held(Request request, requests::Dialect dialect) {
  request.hold = true;
  if (dialect == requests::Dialect::kSbatch) request.passed_on.emplace_back("--hold");
  return request;
}

void tell_unless_done(std::string_view consequence, const Result<>& done) {
  if (!done) sys::tell(Failure(done.error()).in(consequence).error());
}

}  // namespace

Result<std::string> ClusterEngine::submit(Request request, Work work) {
  const Submission job{.request = std::move(request), .work = std::move(work), .uid = ::geteuid()};
  TRY(check_placeholders(job, entry().title));
  const NoticePlan plan{.engine = std::string(name()),
                        .notices = job.request.notices,
                        .name = job.request.name.empty() ? job.work.title : job.request.name,
                        .is_array = requests::array_of(job.request) || directive_of(job.work, "array"),
                        .time_limit = job.request.time_limit,
                        .kept_folder = kept().folder()};
  tell_of_missing_events(plan, entry().title);
  // The nodes may have rights or file systems that this host lacks, so the job is submitted in any case.
  constexpr std::string_view kNoFolder = "the job may fail for want of its output's folder";
  tell_unless_done(kNoFolder, make_output_folders(job, dialect(), std::nullopt));

  const bool is_held =
      job.request.hold || requests::passed_on_value(job.request, "hold") || directive_of(job.work, "hold");
  const bool needs_folders = has_folders_named_by_id(job.request);
  const JobNumber number =
      TRY(hand_in(needs_folders ? held(job.request, dialect()) : job.request, job.work, in_job_notice_command(plan)));

  // The job exists now, so its id is returned whatever else fails.
  std::string id = std::to_string(number);
  tell_unless_done("`berth show` and `berth rerun` will not know its command", keep(number, job));
  if (needs_folders) tell_unless_done(kNoFolder, make_output_folders(job, dialect(), number));
  if (needs_folders && !is_held && !change(JobAction::kRelease, {id}).value_or(false))
    sys::tell(fmt::format("job {0} is still held; `berth release {0}` lets it start", id));
  if (std::optional<Submission> follower = follower_of(number, job, plan))
    tell_unless_done("there will be no notice of its end", hand_in_follower(*std::move(follower), job));
  return id;
}

Result<> ClusterEngine::hand_in_follower(Submission follower, const Submission& job) {
  // A site may take no job without these.
  for (const std::string_view option : words("partition account qos clusters")) {
    std::optional<std::string> value = requests::passed_on_value(job.request, option);
    if (!value) value = directive_of(job.work, option);
    if (value) follower.request.passed_on.push_back(fmt::format("--{}={}", option, *value));
  }
  if (dialect() == requests::Dialect::kSbatch) {
    follower.request.passed_on.push_back("--output=" + follower.request.streams.output);
    if (!follower.request.folder.empty()) follower.request.passed_on.push_back("--chdir=" + follower.request.folder);
  }
  TRY(hand_in(follower.request, follower.work, ""));
  return {};
}

Result<int> ClusterEngine::run(Request request, Work work, bool terminal) {
  if (!request.notices.events().empty())
    sys::tell(fmt::format("on {}, a job that runs attached gives no notices; `berth submit` does", entry().title));
  return run_attached(std::move(request), std::move(work), terminal);
}

const KeptSubmissions& ClusterEngine::kept() {
  if (kept_) return *kept_;
  std::string home_folder = sys::variable("HOME");
  if (home_folder.empty()) home_folder = sys::find_account(::geteuid()).value_or(sys::Account()).home;
  return kept_.emplace(KeptSubmissions::in_home(home_folder, name(), cluster()));
}

Result<> ClusterEngine::keep(JobNumber number, const Submission& job) {
  const config::Settings settings = TRY(home_.settings());
  TRY(sys::make_folders(kept().folder(), 0700));
  TRY(kept().note_as_last(number));
  if (settings.keep_commands > Seconds(0)) TRY(kept().keep(number, job));
  if (!kept().is_trim_due() && job.work.sweep.empty()) return {};
  const Result<std::vector<QueueEntry>> entries = entries_of(sys::user_name(::geteuid()));
  if (!entries) return {};
  std::set<JobNumber> in_queue = {number};
  for (const QueueEntry& each : *entries) in_queue.insert(each.id.number);
  kept().trim(settings, in_queue);
  return {};
}

Result<Submission> ClusterEngine::recall(const JobId& id) {
  Result<Submission> job = kept().recall(id.number);
  if (job || job.error().code != ENOENT) return job;

  const Result<TaskList> tasks = tasks_of(id);
  const std::string owner = tasks ? tasks->front().user : "";
  const uid_t uid = sys::uid_of(owner).value_or(::geteuid());
  if (uid != ::geteuid() && !sys::is_root())
    return Failure(
        {.message = fmt::format("permission denied: job {} belongs to {}", to_string(id), owner), .code = EACCES});
  if (uid != ::geteuid()) {
    // The owner controls that folder, so root reads it with the owner's rights only.
    const std::string home_folder = sys::find_account(uid).value_or(sys::Account()).home;
    const sys::ActingAs acting({.uid = uid, .gid = sys::nobody().gid});
    job = KeptSubmissions::in_home(home_folder, name(), cluster()).recall(id.number);
    if (job) job->uid = uid;
    if (job || job.error().code != ENOENT) return job;
  }
  return Failure(
      {.message = fmt::format("the command of job {} is not kept", to_string(id)),
       .help = fmt::format("on {}, berth knows only those of the jobs that `berth submit` made, for keep_commands",
                           entry().title),
       .code = ENOENT});
}

Result<std::optional<QueueEntry>> ClusterEngine::entry_of(const JobId& id, const std::string& user) {
  for (QueueEntry& each : TRY(entries_of(user))) {
    if (each.id.number == id.number && (!id.task || !each.id.task || each.id.task == id.task)) return std::move(each);
  }
  return std::nullopt;
}

Result<> ClusterEngine::update(const JobId& id, const std::vector<GivenOption>& options) {
  const TaskList tasks = TRY(tasks_of(id));
  if (std::ranges::all_of(tasks, is_over))
    return fail("job {} has ended", to_string(id))
        .help(fmt::format("`berth rerun {}` submits it again, with any changes", to_string(id)));
  for (const GivenOption& option : options) {
    if (is_among(option.name, "notify notify-on") || (option.name.starts_with("mail-") && !takes_sbatch_options()))
      return fail("on {}, --{} can be given only when a job is submitted", entry().title, option.name);
  }

  // The engine has the last word on what the job asks for now. A script's directives may have asked for more.
  const Result<Submission> recalled = kept().recall(id.number);
  Submission job = recalled.value_or(Submission());
  if (const std::optional<QueueEntry> listed = TRY(entry_of(id, tasks.front().user))) {
    Request& request = job.request;
    request.time_limit = listed->time_limit;
    if (request.resources.gpus == 0 && requests::states(options, requests::Subject::kGpuCount))
      request.resources.gpu_type = listed->gpu_type;
    if (!requests::array_of(request) && is_array(tasks)) request.array = Array{.ranges = indices_of(tasks.front())};
  }
  const Strings ignored = TRY(requests::amend(job, options, dialect()));
  TRY(alter(id, tasks, job, options));
  tell_of_ignored(ignored, dialect());
  if (recalled && !id.task)
    tell_unless_done("`berth show` and `berth rerun` will not know of this change", kept().keep(id.number, job));
  return {};
}

}  // namespace berth::engines
