#include "formats/sge/active_job.h"

#include <algorithm>

#include "formats/sge/engine_time.h"

namespace berth::formats::sge {
namespace {

Result<std::string> only_value(std::string_view text, std::string_view key) {
  std::optional<std::string_view> found;
  for (const std::string_view line : split(text, '\n')) {
    const auto [name, value] = cut(line, '=');
    if (name != key) continue;
    if (found) return bad_input("{} is set twice: an argument or an option of the job has a line break", key);
    found = value;
  }
  return std::string(found.value_or(""));
}

}  // namespace

Result<ActiveJob> read_active_job(const std::string& folder, std::string_view config, std::string_view environment) {
  constexpr std::string_view kParent = "/active_jobs/";
  const std::size_t at = folder.rfind(kParent);
  const auto [own, parallel_task] =
      cut(at == std::string::npos ? "" : std::string_view(folder).substr(at + kParent.size()), '/');
  const auto number = to_number<JobNumber>(cut(own, '.').first);
  const auto task = to_number<std::uint32_t>(cut(own, '.').second);
  if (!number || !task) return fail("{} is not the folder of a job, so sge_execd did not start this", folder);
  ActiveJob job{.record = {.engine = "sge"},
                .job_folder = folder.substr(0, at + kParent.size() + own.size()),
                .parallel_task = std::string(parallel_task),
                .number = *number,
                .task = *task};
  job.is_array = TRY(only_value(config, "ja_task_id")) != "0";
  job.slots = to_number<std::uint32_t>(TRY(only_value(config, "host_slots"))).value_or(1);
  // For a parallel task, Open Cluster Scheduler has the host's count in pe_slots, unless this is the master host.
  if (job.slots == 0) job.slots = to_number<std::uint32_t>(TRY(only_value(config, "pe_slots"))).value_or(1);
  job.moves_to_systemd_scope = TRY(only_value(config, "enable_systemd")) == "1";

  Record& record = job.record;
  record.job = to_string(JobId{.number = *number, .task = job.is_array ? task : std::nullopt});
  record.attempt = is_among(TRY(only_value(environment, "RESTARTED")), "1 2") ? 1 : 0;
  record.host = cut(TRY(only_value(config, "host")), '.').first;
  record.user = TRY(only_value(config, "job_owner"));
  record.partition = TRY(only_value(config, "queue"));
  record.account = TRY(only_value(config, "account"));
  const std::string name = TRY(only_value(config, "job_name"));
  const std::string submitted = TRY(only_value(config, "submission_time"));
  // A parallel task has a name and a time of its own, which are not the job's.
  if (parallel_task.empty()) record.name = name;
  if (parallel_task.empty() && !submitted.empty()) {
    // A time that makes no sense is no reason to refuse the job.
    const Result<std::optional<Time>> time = read_time("submission_time", submitted);
    record.submitted = time.value_or(std::nullopt);
    if (!time) record.note = time.error().message;
  }
  for (const std::string_view line : split(environment, '\n')) {
    if (!line.empty()) job.environment.emplace_back(line);
  }
  return job;
}

std::string without_systemd_scope(std::string_view config) {
  Strings lines;
  for (const std::string_view line : split(config, '\n'))
    lines.emplace_back(line == "enable_systemd=1" ? "enable_systemd=0" : line);
  return join(lines, "\n");
}

std::optional<Outcome> outcome_in_usage(std::string_view usage) {
  const auto code = to_number<int>(only_value(usage, "exit_status").value_or(""));
  const int signal = to_number<int>(only_value(usage, "signal").value_or("")).value_or(0);
  if (!code) return std::nullopt;
  if (signal > 0 && signal < 65)
    return Outcome{.state = JobState::kFailed, .exit_code = 128 + signal, .signal = signal};
  return Outcome{.state = *code == 0 ? JobState::kCompleted : JobState::kFailed, .exit_code = code};
}

}  // namespace berth::formats::sge
