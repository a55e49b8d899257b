#include "formats/sge/accounting.h"

#include "formats/json.h"
#include "formats/sge/cell.h"
#include "formats/sge/engine_time.h"

namespace berth::formats::sge {
namespace {

// The fields that both forms have, by the names of sge_accounting(5), as text.
struct AccountingRow {
  std::string hostname;
  std::string owner;
  std::string job_name;
  std::string job_number;
  std::string task_number;
  std::string pe_taskid;
  std::string submission_time;
  std::string start_time;
  std::string end_time;
  std::string failed;
  std::string exit_status;
  std::string granted_pe;
  std::string category;
  std::string deleted_by;  // Only in JSON, and only from 9.1.2.
};

AccountingRow row_in_columns(std::string_view line) {
  const std::vector<std::string_view> parts = split(line, ':');
  if (parts.size() < 43) return {};
  const Strings fields(parts.begin(), parts.end());
  return {.hostname = fields[1],
          .owner = fields[3],
          .job_name = fields[4],
          .job_number = fields[5],
          .task_number = fields[35],
          .pe_taskid = fields[41],
          .submission_time = fields[8],
          .start_time = fields[9],
          .end_time = fields[10],
          .failed = fields[11],
          .exit_status = fields[12],
          .granted_pe = fields[33],
          .category = fields[39]};
}

AccountingRow row_in_json(std::string_view line) {
  // The engine copies a job's command line into it byte for byte.
  const Json json = is_nested_too_deeply(line) ? Json() : Json::parse(valid_utf8(line), nullptr, false);
  const auto text = [&](const char* key) -> std::string {
    const auto member = json.find(key);
    if (member == json.end()) return "";
    return member->is_string() ? member->get<std::string>() : member->dump();
  };
  return {.hostname = text("hostname"),
          .owner = text("owner"),
          .job_name = text("job_name"),
          .job_number = text("job_number"),
          .task_number = text("task_number"),
          .pe_taskid = text("pe_taskid"),
          .submission_time = text("submission_time"),
          .start_time = text("start_time"),
          .end_time = text("end_time"),
          .failed = text("failed"),
          .exit_status = text("exit_status"),
          .granted_pe = text("granted_pe"),
          .category = text("category"),
          .deleted_by = text("deleted_by")};
}

// Open Cluster Scheduler gives the same failure code for qdel and for a limit.
Outcome outcome_of_kill(const AccountingRow& row, const Record& record) {
  if (is_among(cut(row.deleted_by, '@').first, "execd qmaster"))
    return {.state = JobState::kTimeout, .reason = "it reached one of its limits, such as h_rt"};
  if (!row.deleted_by.empty()) return {.state = JobState::kCancelled};
  const auto limit = to_number<std::uint32_t>(value_in(row.category, "h_rt").value_or(""));
  if (limit && record.started && record.ended && *record.ended - *record.started >= Seconds(*limit))
    return {.state = JobState::kTimeout, .reason = "it reached its h_rt"};
  return {.state = JobState::kCancelled};
}

Outcome accounted_outcome(int failed, int exit_code, const Outcome& if_killed) {
  constexpr int kAfterJob = 100;
  constexpr int kKilled = 137;
  if (failed == 0) return {.state = exit_code == 0 ? JobState::kCompleted : JobState::kFailed, .exit_code = exit_code};
  Outcome outcome = outcome_of_failure(failed);
  // A signal always gives an exit code, so 0 means that the code was lost.
  const bool was_killed = exit_code == kKilled || exit_code == 0;
  if (failed == kAfterJob) outcome = was_killed ? if_killed : Outcome{.state = JobState::kFailed};
  if (exit_code != 0) outcome.exit_code = exit_code;
  if (exit_code > 128 && exit_code < 128 + 65) outcome.signal = exit_code - 128;
  return outcome;
}

}  // namespace

Outcome outcome_of_failure(int failed) {
  const auto failure = [](std::string reason) {
    return Outcome{.state = JobState::kFailed, .reason = std::move(reason)};
  };
  switch (failed) {
    case 8: return failure("the queue's prolog failed");
    case 10: return failure("its parallel environment could not be started");
    case 17:
    case 19:
    case 21:
    case 22: return {.state = JobState::kLost, .reason = "its shepherd was lost"};
    case 24:
    case 25: return {.state = JobState::kRequeued};
    case 26: return failure("its input or output file could not be opened");
    case 27: return failure("its shell or interpreter was not found");
    case 28: return failure("its working folder could not be entered");
    case 30: return failure("it was put in the error state, as by exit code 100");
    case 37: return {.state = JobState::kTimeout, .reason = "it reached its h_rt, h_cpu or h_vmem"};
    default: return failure(fmt::format("Grid Engine gives the failure code {}; see sge_status(5)", failed));
  }
}

std::optional<JobNumber> job_of_accounting_line(std::string_view line) {
  if (line.starts_with('{')) {
    constexpr std::string_view kKey = "\"job_number\":";
    const std::size_t key = line.find(kKey);
    if (key == std::string_view::npos) return std::nullopt;
    return to_number<JobNumber>(leading_digits(trim(line.substr(key + kKey.size()))));
  }
  for (int column = 0; column < 5; ++column) line = cut(line, ':').second;
  return to_number<JobNumber>(cut(line, ':').first);
}

Result<std::optional<Record>> read_accounting_line(std::string_view line) {
  if (line.starts_with('#')) return std::nullopt;
  const AccountingRow row = line.starts_with('{') ? row_in_json(line) : row_in_columns(line);
  const auto number = to_number<JobNumber>(row.job_number);
  const auto failed = to_number<int>(row.failed);
  const auto exit_code = to_number<int>(row.exit_status);
  const bool is_parallel_task = !row.pe_taskid.empty() && row.pe_taskid != "NONE";
  if (!number || !failed || !exit_code || is_parallel_task) return std::nullopt;
  const auto task = to_number<std::uint32_t>(row.task_number);
  Record record{.engine = "sge",
                .job = to_string(JobId{.number = *number, .task = task > 0U ? task : std::nullopt}),
                .host = std::string(cut(row.hostname, '.').first),
                .user = row.owner,
                .name = row.job_name};
  const std::string whose = fmt::format("job {}'s ", record.job);
  record.submitted = TRY(read_time(whose + "submission_time", row.submission_time));
  record.started = TRY(read_time(whose + "start_time", row.start_time));
  record.ended = TRY(read_time(whose + "end_time", row.end_time));
  record.outcome = accounted_outcome(*failed, *exit_code, outcome_of_kill(row, record));
  const bool is_parallel = !row.granted_pe.empty() && row.granted_pe != "NONE";
  const bool is_of_ocs = line.starts_with('{') || contains(row.category, "-scope ");
  if (is_parallel && is_of_ocs && record.outcome.state == JobState::kCompleted) record.note = kDoubtfulSuccess;
  return record;
}

}  // namespace berth::formats::sge
