#include "cli/describing.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "cli/task_commands.h"
#include "model/placeholders.h"
#include "requests/amendment.h"
#include "sys/files.h"

namespace berth::cli {
namespace {

Record record_of_array(const NamedJob& job) {
  const Record& telling = telling_task(job.tasks);
  Record whole{.engine = telling.engine,
               .job = to_string(job.id),
               .user = telling.user,
               .name = telling.name,
               .outcome = {.state = telling.outcome.state, .exit_code = telling.outcome.exit_code}};
  const auto earlier = [](std::optional<Time> a, std::optional<Time> b) {
    return a && b ? std::min(a, b) : std::max(a, b);
  };
  for (const Record& task : job.tasks) {
    whole.submitted = earlier(whole.submitted, task.submitted);
    whole.started = earlier(whole.started, task.started);
    whole.ended = std::max(whole.ended, task.ended);
  }
  if (!is_over(telling)) whole.ended.reset();
  return whole;
}

Record record_of_task(engines::Engine& engine, const NamedJob& job) {
  Record task = job.tasks.front();
  // Slurm's hooks know a task only by its own number.
  const JobId own_id = parse_job_id(task.own_number()).value_or(job.id);
  task.job = to_string(job.id);
  // Slurm gives a waiting job the start that it expects, and a running one the end.
  if (task.outcome.state == JobState::kPending) task.started.reset();
  if (!is_over(task)) task.ended.reset();
  if (!task.started || !task.gpus.empty()) return task;
  // Ids come round again.
  for (const Record& recorded : recorded_tasks(engine, own_id)) {
    if (recorded.own_number() != to_string(own_id) || recorded.moment() < *task.started - std::chrono::minutes(5))
      continue;
    task.gpus = recorded.gpus;
    task.note = recorded.note;
  }
  return task;
}

void add_submission(const Submission& submitted, const JobId& id, JobDescription& job) {
  const TaskCommands commands(submitted.work);
  Request request = submitted.request;
  job.parameters = commands.parameters_of(id.task);
  job.command = commands.command_of(id.task).value_or(submitted.work.argv);
  if (!id.task) job.swept = submitted.work.sweep.names();
  job.folder = request.folder.empty()
                   ? submitted.work.submit_folder
                   : sys::resolve_path(submitted.work.submit_folder, fill_in(request.folder, job.parameters));
  job.output = request.streams.output;
  job.errors = request.streams.error;
  if (!submitted.work.sweep.empty() && !request.name.empty()) job.record.name = fill_in(request.name, job.parameters);
  if (job.tasks && !request.name.empty()) job.record.name = request.name;

  request.array = requests::array_of(request);
  std::erase_if(request.passed_on, [](const std::string& word) {
    return is_among(cut(word, '=').first, "--array --output --error --chdir --nodes");
  });
  job.request = std::move(request);
}

// A cluster's job may have directives that berth has not read, and may have been changed by other commands.
void follow_queue(engines::Engine& engine, const JobId& id, JobDescription& job) {
  static_cast<void>(engine.each_in_queue(job.record.user, [&](const QueueEntry& entry) {
    if (entry.id.number != id.number || (id.task && entry.id.task && entry.id.task != id.task)) return;
    Request& request = job.request ? *job.request : job.request.emplace();
    request.time_limit = entry.time_limit;
    if (request.resources.gpus != entry.gpu_count) request.resources.gpu_type = entry.gpu_type;
    request.resources.gpus = entry.gpu_count;
    if (!job.record.submitted) job.record.submitted = entry.submitted;
  }));
}

}  // namespace

DescribedJob describe_job(engines::Engine& engine, const NamedJob& job) {
  DescribedJob described;
  JobDescription& description = described.description;
  description.record = job.is_whole_array() ? record_of_array(job) : record_of_task(engine, job);
  if (job.is_whole_array()) description.tasks = count_tasks(job.tasks);

  if (const Result<Submission> submitted = engine.recall(job.id)) {
    add_submission(*submitted, job.id, description);
  } else {
    described.gap = submitted.error();
  }
  if (!engine.runs_jobs_here() && !is_over(description.record)) follow_queue(engine, job.id, description);
  if (described.gap && described.gap->code == EACCES) return described;

  if (description.record.started && !description.tasks) {
    const auto path_of = [&](Stream stream) {
      return engine.output_of(job.tasks.front(), stream).map([](const queue::Tail& tail) { return tail.path(); });
    };
    description.output = path_of(Stream::kOutput).value_or(description.output);
    description.errors = path_of(Stream::kErrors).value_or(description.errors);
  }
  if (description.errors == description.output) description.errors.clear();
  const std::string log = engine.notice_log(job.id.number);
  if (const auto status = sys::status_of(log); status && status->st_size > 0) description.notice_log = log;
  return described;
}

}  // namespace berth::cli
