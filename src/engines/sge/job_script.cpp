#include "engines/sge/job_script.h"

#include <algorithm>

#include "engines/sge/accounting.h"
#include "engines/sge/options.h"
#include "sys/host.h"
#include "sys/spawn.h"
#include "sys/waiting.h"

namespace berth::engines::sge {
namespace {

// No line of it starts with #$, which qsub would obey.
std::string in_quotes(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    quoted += c;
    if (c == '\'') quoted += "\\''";
    if (c == '\n') quoted += "''";
  }
  return quoted + "'";
}

// Rows are written in batches, so the last may come after the job that waited has started.
Result<bool> has_completed(const JobId& job) {
  for (const sys::Instant deadline = sys::deadline_in(Seconds(60));; sys::sleep_for(Seconds(1))) {
    std::map<std::string, JobState> latest;
    for (const Record& row : accounted_attempts(job.number, std::nullopt)) {
      if (!job.task || row.job == to_string(job)) latest[row.job] = row.outcome.state;
    }
    const auto in_state = [&](JobState state) {
      return static_cast<std::size_t>(std::ranges::count(latest, state, &decltype(latest)::value_type::second));
    };
    if (!latest.empty() && in_state(JobState::kRequeued) == 0) return in_state(JobState::kCompleted) == latest.size();
    if (sys::steady_now() < deadline) continue;
    if (has_accounting()) return false;
    return fail("this host cannot read Grid Engine's accounting file, to see how job {} ended", to_string(job));
  }
}

}  // namespace

std::string script_for_qsub(const Request& request, const Work& work) {
  // A directive in the user's script comes later, and overrides these.
  std::string script = fmt::format("#!/bin/sh\n#$ -cwd -j y -N {}\n", job_name_for(work.title));
  Strings conditions;
  for (const Dependency& each : request.after) {
    if (each.kind != Dependency::Kind::kAny)
      conditions.push_back(
          fmt::format("{}:{}", each.kind == Dependency::Kind::kOk ? "afterok" : "afternotok", to_string(each.job)));
  }
  if (!conditions.empty())
    script += fmt::format("{} hook sge-after {} || exit\n", in_quotes(sys::own_program_path()), join(conditions, " "));
  Strings command;
  for (const std::string& word : work.argv) command.push_back(in_quotes(word));
  if (!work.script.empty()) {
    const std::string end = fmt::format("END_{:016x}", stable_hash(work.script));
    script += fmt::format("cat >\"$TMPDIR/job-script\" <<'{0}' || exit\n{1}{2}{0}\n", end, work.script,
                          work.script.ends_with('\n') ? "" : "\n");
    command.insert(command.begin() + work.script_position, "\"$TMPDIR/job-script\"");
  }
  return script + "exec " + join(command, " ") + "\n";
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
