#include "engines/cluster_notices.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/hex.h"
#include "engines/kept_submissions.h"
#include "engines/pause.h"
#include "engines/script_lines.h"
#include "model/task_list.h"
#include "queue/notice_delivery.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/process_handle.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::engines {
namespace {

constexpr const char* kPlanVariable = "BERTH_NOTICE_PLAN";

Result<NoticePlan> plan_from_hex(std::string_view digits) {
  if (std::optional<NoticePlan> plan = decode<NoticePlan>(from_hex(digits))) return *std::move(plan);
  return bad_input("{} is missing or damaged", kPlanVariable);
}

void deliver_here(const Notice& notice, const NoticePlan& plan) {
  Strings environment = sys::current_environment();
  sys::unset_variable(environment, kPlanVariable);
  queue::deliver_notice(notice, plan.notices, std::move(environment), sys::working_folder().value_or("."));
}

// Of an array's tasks, only the first to meet an event tells of it.
void deliver_once(const Notice& notice, const NoticePlan& plan) {
  if (!notice.told_as(plan.notices.events())) return;
  const std::string marker = KeptSubmissions(plan.kept_folder).file_of(notice.job.number, to_string(notice.event));
  if (!plan.is_array || sys::open_file(marker, O_WRONLY | O_CREAT | O_EXCL)) deliver_here(notice, plan);
}

Result<> notify_from_inside(const JobId& job, pid_t script, const NoticePlan& plan) {
  const sys::Instant began = sys::steady_now();
  const Result<sys::ProcessHandle> process = sys::ProcessHandle::open(script);
  deliver_once(start_notice(job, plan.name), plan);
  if (!process || !plan.time_limit || !plan.notices.events().has(NoticeEvent::kLimit)) return {};
  if (!process->wait(began + *plan.time_limit - notice_before(*plan.time_limit)))
    deliver_once(limit_notice(job, plan.name, *plan.time_limit), plan);
  return {};
}

Result<TaskList> ended_tasks_of(const JobId& job, const NoticePlan& plan) {
  const std::unique_ptr<Engine> engine = TRY(open_engine(plan.engine));
  const sys::Instant deadline = sys::deadline_in(Seconds(120));
  // The engine lets this job start while it still lists the other as completing.
  for (Pause pause;; pause.take()) {
    TaskList tasks = TRY(engine->tasks_of(job));
    if (std::ranges::all_of(tasks, is_over)) return tasks;
    if (sys::steady_now() > deadline) return fail("job {} is still in the queue", to_string(job));
  }
}

void notify_of_end(const JobId& job, NoticePlan plan) {
  Result<TaskList> tasks = ended_tasks_of(job, plan);
  if (tasks) {
    sort_by_index(*tasks);
    return deliver_here(end_notice(job, plan.name, telling_task(*tasks).outcome, count_tasks(*tasks)), plan);
  }
  // It may have failed, so whoever wants to hear only of that is told too.
  for (NoticeEvents* const events : {&plan.notices.command_events, &plan.notices.mail_events}) {
    if (events->has(NoticeEvent::kFail)) *events = *events | NoticeEvents{NoticeEvent::kEnd};
  }
  deliver_here({.job = job, .name = plan.name, .what = "has ended, and it is not known how: " + tasks.error().message},
               plan);
}

}  // namespace

void tell_of_missing_events(const NoticePlan& plan, std::string_view engine_title) {
  if (plan.notices.command.empty()) return;
  const NoticeEvents wanted = plan.notices.command_events;
  if (const NoticeEvents missing = wanted & NoticeEvents{NoticeEvent::kIdle, NoticeEvent::kPreempt}; !missing.empty())
    sys::tell(fmt::format("there will be no notice for {}, since {} does not tell berth of that", to_string(missing),
                          engine_title));
  if (wanted.has(NoticeEvent::kLimit) && !plan.time_limit)
    sys::tell(fmt::format("there will be no notice for limit, since on {} that needs --time", engine_title));
}

std::string in_job_notice_command(const NoticePlan& plan) {
  const NoticeEvents wanted = plan.notices.events();
  if (!wanted.has(NoticeEvent::kStart) && (!wanted.has(NoticeEvent::kLimit) || !plan.time_limit)) return "";
  return fmt::format("{}={} {} {}", kPlanVariable, to_hex(encode(plan)), in_quotes(sys::own_program_path()),
                     kNoticeVerb);
}

std::string in_job_notice_line(const std::string& command, std::string_view number_variable) {
  if (command.empty()) return "";
  // The subshell leaves the job's own program no child that it did not start.
  return fmt::format("({} \"${{{}}}\" $$ </dev/null &)\n", command, number_variable);
}

std::optional<Submission> follower_of(JobNumber number, const Submission& job, const NoticePlan& plan) {
  if ((plan.notices.events() & NoticeEvents{NoticeEvent::kEnd, NoticeEvent::kFail}).empty()) return std::nullopt;
  const std::string name = fmt::format("notice-{}", number);
  Submission follower{.request = {.states_gpus = true,
                                  .time_limit = 2 * queue::kLongestNotice,
                                  .after = {{.kind = Dependency::Kind::kAny, .job = {.number = number}}},
                                  .name = name,
                                  .streams = {.output = "/dev/null"},
                                  .folder = job.request.folder},
                      .work = {.argv = {sys::own_program_path(), kNoticeVerb, std::to_string(number)},
                               .environment = job.work.environment,
                               .submit_folder = job.work.submit_folder,
                               .title = name}};
  sys::set_variable(follower.work.environment, kPlanVariable, to_hex(encode(plan)));
  return follower;
}

Result<> give_cluster_notices(const Strings& arguments) {
  if (arguments.empty()) return bad_input("name a job");
  const JobId job = TRY(parse_job_id(arguments[0]));
  NoticePlan plan = TRY(plan_from_hex(sys::variable(kPlanVariable)));
  const std::string log = KeptSubmissions(plan.kept_folder).file_of(job.number, "notices");
  if (const Result<sys::Fd> file = sys::open_file(log, O_WRONLY | O_APPEND | O_CREAT))
    ::dup2(file->get(), STDERR_FILENO);
  if (arguments.size() > 1) return notify_from_inside(job, to_number<pid_t>(arguments[1]).value_or(0), plan);
  notify_of_end(job, std::move(plan));
  return {};
}

}  // namespace berth::engines
