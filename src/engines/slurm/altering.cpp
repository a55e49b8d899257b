#include "engines/slurm/altering.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "engines/slurm/commands.h"
#include "engines/slurm/options.h"
#include "requests/amendment.h"
#include "requests/scontrol_keys.h"

namespace berth::engines::slurm {
namespace {

std::int64_t whole_minutes(Seconds span) { return std::chrono::ceil<std::chrono::minutes>(span).count(); }

// scontrol's words for one option.
Result<Strings> settings_for(const GivenOption& option, const Submission& job) {
  const Request& request = job.request;
  const std::string_view name = option.name;
  if (name == "time") {
    if (!request.time_limit || requests::passed_on_value(request, "time")) return Strings{"TimeLimit=UNLIMITED"};
    return Strings{fmt::format("TimeLimit={}", whole_minutes(*request.time_limit))};
  }
  if (is_among(name, "gpus gpu-type gpu-mem")) {
    const std::string gres = TRY(gres_for(request, job.work.script));
    return Strings{"Gres=" + gres};
  }
  if (name == "gpus-per-node") return Strings{"Gres=gpu:" + option.value};
  if (name == "cpus") {
    const std::uint32_t cpus = request.resources.cpus;
    return Strings{fmt::format("CPUsPerTask={}", cpus), fmt::format("MinCPUsNode={}", cpus),
                   fmt::format("NumCPUs={}", std::uint64_t{cpus} * request.nodes)};
  }
  if (is_among(name, "mem mem-per-cpu")) {
    const Bytes size = TRY(parse_size(option.value));
    return Strings{fmt::format("{}={}", name == "mem" ? "MinMemoryNode" : "MinMemoryCPU", (size + kMiB - 1) / kMiB)};
  }
  if (name == "name") return Strings{"JobName=" + option.value};
  if (name == "after") {
    const std::string conditions = TRY(dependency_for(request));
    return Strings{"Dependency=" + conditions};
  }
  if (name == "dependency" && option.value == "none") return Strings{"Dependency="};
  if (is_among(name, "requeue no-requeue")) return Strings{name == "requeue" ? "Requeue=1" : "Requeue=0"};
  if (name == "array" && option.value.starts_with('%')) return Strings{"ArrayTaskThrottle=" + option.value.substr(1)};
  if (name == "hold") return Strings();
  const auto* const known = std::ranges::find(requests::kScontrolKeys, name, &requests::ScontrolKey::option);
  if (known != requests::kScontrolKeys.end()) return Strings{fmt::format("{}={}", known->key, option.value)};
  return fail("Slurm cannot change --{} once a job has been submitted", name)
      .help("`berth rerun` submits it again, with any changes");
}

}  // namespace

Result<> alter_job(const JobId& id, const Submission& amended, const std::vector<GivenOption>& options) {
  Strings settings;
  for (const GivenOption& option : options) append(settings, TRY(settings_for(option, amended)));
  // The hold comes first, so that the job cannot start with only some of its changes.
  if (std::ranges::count(options, "hold", &GivenOption::name) > 0) TRY(ask({"scontrol", "uhold", to_string(id)}));
  if (settings.empty()) return {};

  Strings argv = {"scontrol", "update", "JobId=" + to_string(id)};
  append(argv, settings);
  Result<std::string> done = ask(argv);
  if (done) return {};
  const bool is_denied_time = contains(done.error().message, "permission denied") &&
                              std::ranges::count(options, "time", &GivenOption::name) > 0;
  return Failure(std::move(done.error()))
      .help(is_denied_time ? "on Slurm, only an operator can raise a time limit" : "");
}

}  // namespace berth::engines::slurm
