#include "compat/jobs.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "compat/commands.h"
#include "formats/file_pattern.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::compat {

std::string ListedJob::task() const {
  if (view.tasks.empty()) return view.id.task ? std::to_string(*view.id.task) : "";
  return to_string(view.tasks) + (view.throttle > 0 ? fmt::format("%{}", view.throttle) : "");
}

std::string ListedJob::suffix() const {
  if (step) return fmt::format(".{}", *step);
  return is_script_row ? ".batch" : "";
}

std::string ListedJob::id() const {
  const std::string own = view.tasks.empty() ? to_string(view.id) : fmt::format("{}_[{}]", view.id.number, task());
  return own + suffix();
}

std::string ListedJob::number() const {
  const bool has_own = view.own_number > 0 && (view.record.started || view.record.attempt > 0 || view.record.ended);
  return fmt::format("{}{}", has_own ? view.own_number : view.id.number, suffix());
}

std::string_view ListedJob::state_name() const {
  if (step && state() == JobState::kUnknown) return "CANCELLED";  // It was killed with its job.
  if (!suffix().empty() && state() == JobState::kTimeout) return "CANCELLED";
  return state() == JobState::kLost ? "NODE_FAIL" : to_string(state());
}

std::string_view ListedJob::state_code() const {
  // In the order of JobState.
  return words("? PD R CD F CA TO OOM NF NF PR RQ S BF DL").at(static_cast<std::size_t>(state()));
}

std::string ListedJob::reason() const {
  if (state() == JobState::kFailed) return "NonZeroExitCode";
  if (state() == JobState::kTimeout) return "TimeLimit";
  if (state() == JobState::kOutOfMemory) return "OutOfMemory";
  return view.reason.empty() ? "None" : view.reason;
}

std::string ListedJob::partition() const {
  return labels.partition.empty() ? std::string(kPartition) : labels.partition;
}

Seconds ListedJob::elapsed() const {
  return record().started ? record().ended.value_or(sys::now()) - record().moment() : Seconds(0);
}

std::optional<Time> ListedJob::end() const {
  const std::optional<Time> began = start();
  if (record().ended || !began || !view.time_limit) return record().ended;
  return *began + *view.time_limit;
}

std::string ListedJob::exit_code() const {
  const Outcome& outcome = record().outcome;
  if (suffix().empty() && (state() == JobState::kCancelled || state() == JobState::kTimeout)) return "0:0";
  return outcome.signal ? fmt::format("0:{}", *outcome.signal) : fmt::format("{}:0", outcome.exit_code.value_or(0));
}

std::string ListedJob::dependency() const {
  Strings parts;
  for (const Dependency& each : view.after) parts.push_back(to_string(each) + "(unfulfilled)");
  return or_null(join(parts, ","));
}

std::string ListedJob::gres() const {
  const Resources& wanted = view.resources;
  return wanted.gpus == 0 ? ""
                          : fmt::format("gpu:{}{}{}", wanted.gpu_type, wanted.gpu_type.empty() ? "" : ":", wanted.gpus);
}

std::string ListedJob::uuids() const {
  Strings all;
  for (const Gpu& card : record().gpus) all.push_back(card.uuid);
  return join(all, ",");
}

std::string ListedJob::tres() const {
  const Resources& wanted = view.resources;
  return fmt::format("cpu={0},{1}node=1,billing={0}{2}", cpus(),
                     wanted.memory > 0 ? fmt::format("mem={},", size_text(wanted.memory)) : "",
                     wanted.gpus > 0 ? fmt::format(",gres/gpu={}", wanted.gpus) : "");
}

std::string ListedJob::file(const std::string& pattern) const {
  if (pattern.empty()) return view.output;
  const formats::PatternValues values{.job = view.id,
                                      .name = record().name,
                                      .user = record().user,
                                      .host = record().host,
                                      .own_number = view.own_number};
  return sys::resolve_path(labels.folder, formats::expand_file_pattern(pattern, values));
}

Result<std::vector<JobId>> job_ids_in(const Strings& texts) {
  std::vector<JobId> ids;
  for (const std::string& text : texts) {
    const Result<std::vector<JobId>> some =
        parse_job_ids(text.ends_with(".batch") || parse_step_id(text) ? cut(text, '.').first : text);
    if (!some) return fail("Invalid job id: {}", text);
    append(ids, *some);
  }
  return ids;
}

std::string time_text(std::optional<Time> time, std::string_view unknown) {
  if (!time) return std::string(unknown);
  const std::string format = sys::variable("SLURM_TIME_FORMAT");
  const std::time_t seconds = time->time_since_epoch().count();
  std::tm parts{};
  if (::localtime_r(&seconds, &parts) == nullptr) return std::string(unknown);
  std::array<char, 128> text{};
  const std::size_t size =
      std::strftime(text.data(), text.size(), contains(format, "%") ? format.c_str() : "%Y-%m-%dT%H:%M:%S", &parts);
  return {text.data(), size};
}

std::string clock_text(Seconds duration) {
  const std::int64_t seconds = duration.count();
  return fmt::format("{}{:02}:{:02}:{:02}", seconds >= 86'400 ? fmt::format("{}-", seconds / 86'400) : "",
                     seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

std::string size_text(Bytes size) {
  if (size == 0) return "0";
  return size % kGiB == 0 ? fmt::format("{}G", size / kGiB) : fmt::format("{}M", (size + kMiB - 1) / kMiB);
}

std::string or_null(const std::string& text) { return text.empty() ? "(null)" : text; }

}  // namespace berth::compat
