#include "engines/sge/job_script.h"

#include <algorithm>

#include "engines/cluster_notices.h"
#include "engines/script_lines.h"
#include "engines/sge/accounting.h"
#include "engines/sge/options.h"
#include "engines/sge/reports.h"
#include "model/record_join.h"
#include "requests/qsub_values.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::engines::sge {
namespace {

// Open Cluster Scheduler drops these from what qsub -V hands on, to protect what it runs as root. The job itself is
// free to set them.
std::string restore_library_paths(const Work& work) {
  std::string lines;
  for (const std::string_view name : {"LD_LIBRARY_PATH", "LD_PRELOAD"}) {
    const std::string value(sys::find_variable(work.environment, name));
    const auto sets_it = [&](std::string_view line) { return line.starts_with("#$") && contains(line, name); };
    if (!value.empty() && std::ranges::none_of(split(work.script, '\n'), sets_it))
      lines += fmt::format("export {}={}\n", name, in_quotes(value));
  }
  return lines;
}

// Where this host has the wrapper's record of a task, that is trusted over a row that may be wrong.
void settle_doubts(std::vector<Record>& tasks) {
  const Result<queue::Home> home = queue::Home::locate();
  for (Record& task : tasks) {
    if (task.note.empty() || !home) continue;
    const std::vector<Record> own = join_nodes(records_of_cell(*home, {.job = task.job, .since = task.submitted}));
    if (!own.empty() && own.back().outcome.exit_code) task = own.back();
  }
}

// Rows are written in batches, so the last may come after the job that waited has started.
Result<bool> has_completed(const JobId& job) {
  for (const sys::Instant deadline = sys::deadline_in(Seconds(60));; sys::sleep_for(Seconds(1))) {
    std::map<std::string, Record> latest;
    for (const Record& row : TRY(accounted_attempts(job.number, std::nullopt))) {
      if (!job.task || row.job == to_string(job)) latest[row.job] = row;
    }
    std::vector<Record> tasks;
    tasks.reserve(latest.size());
    for (auto& [id, row] : latest) tasks.push_back(std::move(row));
    const auto in_state = [&](JobState state) {
      return std::ranges::count_if(tasks, [&](const Record& task) { return task.outcome.state == state; });
    };
    if (!tasks.empty() && in_state(JobState::kRequeued) == 0) {
      settle_doubts(tasks);
      tell_of_doubtful_success(tasks);
      return in_state(JobState::kCompleted) == std::ssize(tasks);
    }
    if (sys::steady_now() < deadline) continue;
    if (has_accounting()) return false;
    return fail("this host cannot read Grid Engine's accounting file, to see how job {} ended", to_string(job));
  }
}

}  // namespace

Result<std::string> script_for_qsub(const Request& request, const Work& work, const std::string& notice_command) {
  // A directive in the user's script comes later, and overrides these.
  std::string script = fmt::format("#!/bin/sh\n#$ -cwd -j y -N {}\n", requests::qsub_job_name(work.title));
  Strings conditions;
  for (const Dependency& each : request.after) {
    if (each.kind != Dependency::Kind::kAny) conditions.push_back(to_string(each));
  }
  if (!conditions.empty())
    script += fmt::format("{} hook sge-after {} || exit\n", in_quotes(sys::own_program_path()), join(conditions, " "));
  script += in_job_notice_line(notice_command, "JOB_ID");
  std::string interpreter;
  if (!work.script.empty()) {
    constexpr std::string_view kCopy = R"("$TMPDIR/job-script")";
    script += script_copying_line(work, kCopy);
    for (std::size_t i = 0; i < work.script_position; ++i) interpreter += in_quotes(work.argv[i]) + " ";
    interpreter += fmt::format("{} ", kCopy);
  }
  script += TRY(argument_lines(request, work, work.script_position, "SGE_TASK_ID"));
  return script + restore_library_paths(work) + "exec " + interpreter + "\"$@\"\n";
}

Strings command_for_qrsh(const Work& work) {
  // The command is found by the job's PATH, and a missing one gives 127, as on the other engines.
  std::string script = restore_library_paths(work) + "exec";
  for (const std::string& word : work.argv) script += " " + in_quotes(word);
  // qrsh puts 0xff between its words, and the engines differ in what they make of line breaks and of "\n".
  std::string escaped;
  for (const char c : script) {
    const bool is_at_risk = c == '\n' || c == '\\' || c == '\xff';
    escaped += is_at_risk ? fmt::format("\\0{:03o}", static_cast<unsigned char>(c)) : std::string(1, c);
  }
  return {"/bin/sh", "-c", R"sh(eval "$(printf %b "$1")")sh", "berth", escaped};
}

Result<> check_dependencies(const Strings& conditions) {
  for (const std::string& condition : conditions) {
    const auto [kind, job] = cut(condition, ':');
    if (TRY(has_completed(TRY(parse_job_id(job)))) != (kind == "afterok"))
      return fail("its dependency can never be met: job {} {}", job,
                  kind == "afterok" ? "did not complete" : "did not fail");
  }
  return {};
}

}  // namespace berth::engines::sge
