#include <optional>
#include <set>
#include <utility>

#include "cli/job_names.h"
#include "cli/named_job.h"
#include "cli/verb.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

// Shows the outputs of an array's tasks one after another, each under a heading. A file that several share is shown
// once.
class ArrayLogs {
 public:
  ArrayLogs(engines::Engine& engine, const queue::LogOptions& options) : engine_(engine), options_(options) {}

  Result<> show(const NamedJob& job) {
    for (const Record& task : job.tasks) {
      if (is_over(task) || !options_.follow) {
        TRY(show_new_output(task));
        continue;
      }
      for (const std::uint32_t index : expand(indices_of(task))) TRY(follow({.number = job.id.number, .task = index}));
    }
    if (shown_.empty()) sys::tell(fmt::format("no task of job {} has started", job.id.number));
    return {};
  }

 private:
  Result<> follow(const JobId& id) {
    for (engines::Pause pause = engine_.new_pause();; pause.take()) {
      // Slurm keeps nothing of a task that is cancelled while it waits.
      const Result<TaskList> tasks = engine_.tasks_of(id);
      if (!tasks) return {};
      TRY(show_new_output(tasks->front()));
      if (is_over(tasks->front())) return {};
    }
  }

  Result<> show_new_output(const Record& task) {
    if (!task.started || task.outcome.state == JobState::kPending) return {};
    if (task.job != task_) {
      queue::Tail tail = TRY(engine_.output_of(task, Stream::kOutput));
      task_ = task.job;
      if (shown_.insert(tail.path()).second) {
        TRY(print(fmt::format("{}==> {} <==\n", shown_.size() > 1 ? "\n" : "", printable(task.job))));
        tail_.emplace(std::move(tail)).keep_to_last(options_.lines);
      }
    }
    return tail_ ? tail_->copy_new() : Result<>();
  }

  engines::Engine& engine_;
  queue::LogOptions options_;
  std::string task_;
  std::optional<queue::Tail> tail_;
  std::set<std::string> shown_;
};

Result<int> logs(const Arguments& arguments) {
  if (arguments.operands.empty()) return bad_input("name a job").help("for example: berth logs -f 12");
  queue::LogOptions options{.follow = arguments.has("follow")};
  if (const std::optional<std::string> count = arguments.last("tail")) {
    options.lines = to_number<std::uint64_t>(*count);
    if (!options.lines) return bad_input("--tail: {} is not a count of lines", quote(*count));
  }
  const auto engine = TRY(engine_for(arguments));
  const std::string job = TRY(numbered(*engine, arguments.operands[0]));
  const std::optional<NamedJob> array = find_array(*engine, job);
  TRY(array ? ArrayLogs(*engine, options).show(*array) : engine->logs(job, options));
  return 0;
}

}  // namespace

Verb logs_verb() {
  return {.usage = "[OPTIONS] JOB",
          .details = R"(Only a job's owner and root can read its output. An array's tasks are shown one after another.

  berth logs -f last
  berth logs 13_4
  berth logs --tail 1 13
)",
          .options = {{"follow", 'f', "", "wait for the job to start, and go on until it ends"},
                      {"tail", 'n', "N", "only the last N lines", 1},
                      engine_option()},
          .most_operands = 1,
          .run = logs};
}

}  // namespace berth::cli
