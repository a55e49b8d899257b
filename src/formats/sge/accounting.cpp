#include "formats/sge/accounting.h"

namespace berth::formats::sge {
namespace {

// Univa's are in milliseconds.
std::optional<Time> accounted_time(std::string_view field) {
  const std::int64_t number = to_number<std::int64_t>(field).value_or(0);
  if (number <= 0) return std::nullopt;
  return Time(Seconds(number > 100'000'000'000 ? number / 1000 : number));
}

Outcome accounted_outcome(int failed, int exit_code) {
  constexpr int kAfterJob = 100;
  constexpr int kKilled = 137;
  if (failed == 0) return {.state = exit_code == 0 ? JobState::kCompleted : JobState::kFailed, .exit_code = exit_code};
  Outcome outcome = outcome_of_failure(failed);
  if (failed == kAfterJob) outcome = {.state = exit_code == kKilled ? JobState::kCancelled : JobState::kFailed};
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

std::optional<Record> read_accounting_line(std::string_view line) {
  const std::vector<std::string_view> fields = split(line, ':');
  if (line.starts_with('#') || fields.size() < 43 || fields[41] != "NONE") return std::nullopt;
  const auto number = to_number<JobNumber>(fields[5]);
  const auto failed = to_number<int>(fields[11]);
  const auto exit_code = to_number<int>(fields[12]);
  if (!number || !failed || !exit_code) return std::nullopt;
  const auto task = to_number<std::uint32_t>(fields[35]);
  return Record{.engine = "sge",
                .job = to_string(JobId{.number = *number, .task = task > 0U ? task : std::nullopt}),
                .host = std::string(cut(fields[1], '.').first),
                .user = std::string(fields[3]),
                .name = std::string(fields[4]),
                .outcome = accounted_outcome(*failed, *exit_code),
                .submitted = accounted_time(fields[8]),
                .started = accounted_time(fields[9]),
                .ended = accounted_time(fields[10])};
}

}  // namespace berth::formats::sge
