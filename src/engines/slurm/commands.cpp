#include "engines/slurm/commands.h"

#include <algorithm>

#include "formats/slurm/gres.h"
#include "sys/environment.h"
#include "sys/host.h"

namespace berth::engines::slurm {

namespace {

// A job's name may hold any fixed separator, and line breaks too, and would then pass for other jobs' rows.
const std::string& separator() {
  static const std::string text = fmt::format("|{:x}|", sys::random_number());
  return text;
}

// Each field ends with the separator.
Result<std::vector<Strings>> ask_table(const Strings& argv, std::size_t width) {
  const std::string text = TRY(ask(argv));
  std::vector<Strings> rows;
  Strings row;
  for (std::size_t at = 0, end = 0; (end = text.find(separator(), at)) != std::string::npos;
       at = end + separator().size()) {
    const std::string_view field = std::string_view(text).substr(at, end - at);
    row.emplace_back(row.empty() ? field.substr(field.rfind('\n') + 1) : field);
    if (row.size() == width) rows.push_back(std::exchange(row, {}));
  }
  return rows;
}

}  // namespace

Result<std::string> ask(const Strings& argv) {
  sys::CaptureOptions options{.variables = {"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"}};
  for (const std::string& variable : sys::current_environment()) {
    if (is_among(cut(variable, '_').first, "SQUEUE SINFO SACCT SCANCEL SCONTROL"))
      options.variables.emplace_back(cut(variable, '=').first);
  }
  return sys::output_of(argv, kPatience, options);
}

Result<std::vector<Strings>> ask_sacct(std::string_view fields, const std::string& jobs, const Strings& options) {
  Strings all = {"--allocations"};
  append(all, options);
  return ask_sacct_with_steps(fields, jobs, all);
}

Result<std::vector<Strings>> ask_sacct_with_steps(std::string_view fields, const std::string& jobs,
                                                  const Strings& options) {
  const std::vector<std::string_view> names = words(fields);
  Strings argv = {"sacct",          "--noheader",
                  "--parsable",     "--delimiter=" + separator(),
                  "--jobs=" + jobs, "--format=" + join({names.begin(), names.end()}, ",")};
  append(argv, options);
  return ask_table(argv, names.size());
}

Result<std::vector<Strings>> ask_squeue(std::string_view fields, const Strings& options) {
  const std::vector<std::string_view> names = words(fields);
  Strings argv = {
      "squeue", "--noheader", "--all",
      fmt::format("--Format={}:{}", join({names.begin(), names.end()}, ":" + separator() + ","), separator())};
  append(argv, options);
  Result<std::vector<Strings>> rows = ask_table(argv, names.size());
  // Asked about one job that it has forgotten, it fails. Asked about two, it prints nothing.
  if (!rows && contains(rows.error().message, "Invalid job id")) return std::vector<Strings>();
  return rows;
}

JobState state_in(std::string_view field) {
  const std::string_view name = cut(field, ' ').first;
  if (is_among(name, "REQUEUE_HOLD SPECIAL_EXIT RESV_DEL_HOLD REQUEUE_FED EXPEDITING")) return JobState::kPending;
  // COMPLETING, CONFIGURING and the like have not ended.
  return name == "REVOKED" ? JobState::kCancelled : parse_job_state(name).value_or(JobState::kRunning);
}

std::optional<Time> time_in(std::string_view field) {
  const std::optional<std::int64_t> seconds = to_number<std::int64_t>(field);
  return seconds > 0 ? std::optional(Time(Seconds(seconds.value_or(0)))) : std::nullopt;
}

std::vector<Gres> resources_in(std::string field) {
  std::ranges::replace(field, '=', ':');
  return formats::slurm::parse_gres(field).value_or(std::vector<Gres>());
}

std::string_view line_value(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(fmt::format(" {}=", key));
  return at == std::string_view::npos ? "" : trim(cut(text.substr(at + key.size() + 2), '\n').first);
}

std::string_view past_value(std::string_view text, std::string_view key, std::string_view value) {
  const std::size_t at = text.find(fmt::format(" {}=", key));
  if (at == std::string_view::npos) return text;
  text.remove_prefix(at + key.size() + 2);
  return text.substr(text.starts_with(value) ? value.size() : 0);
}

}  // namespace berth::engines::slurm
