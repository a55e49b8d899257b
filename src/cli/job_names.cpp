#include "cli/job_names.h"

#include "engines/registry.h"

namespace berth::cli {

bool names_last_job(std::string_view word) { return cut(word, '_').first == "last"; }

bool is_run_id(std::string_view word) { return engines::find_engine_of_run_id(engines::registry(), word) != nullptr; }

Result<engines::JobRun> run_named(const engines::Engine& engine, const std::string& id) {
  const engines::RunIds& own = engine.entry().run_ids;
  if (own.matches != nullptr && own.matches(id)) return own.look_up(id);
  const engines::EngineEntry* const other = engines::find_engine_of_run_id(engines::registry(), id);
  if (other == nullptr) return bad_input("{} is not a job id", quote(id));
  return bad_input("{} is a {}, which only {} has, and the engine here is {}", id, other->run_ids.term, other->title,
                   engine.name())
      .help(fmt::format("give the job's number, or --engine {}", other->name));
}

Result<std::string> numbered(engines::Engine& engine, const std::string& job) {
  if (names_last_job(job)) {
    const std::optional<JobNumber> last = TRY(engine.last_job());
    if (!last) return fail("`last` is your newest job, and you have submitted none");
    return fmt::format("{}{}", *last, job.substr(cut(job, '_').first.size()));
  }
  if (!is_run_id(job)) return job;
  const engines::JobRun run = TRY(run_named(engine, job));
  if (run.is_latest) return run.job;
  return fail("{} was an earlier run of job {}, and has ended", job, run.job)
      .help(fmt::format("`berth history {}` shows it; {} names the latest job with that number", job, run.job));
}

Result<Strings> numbered(engines::Engine& engine, Strings jobs) {
  for (std::string& job : jobs) job = TRY(numbered(engine, job));
  return jobs;
}

Result<std::vector<GivenOption>> with_numbered_dependencies(engines::Engine& engine, std::vector<GivenOption> options) {
  for (GivenOption& option : options) {
    if (!is_among(option.name, "after dependency")) continue;
    std::string value;
    for (std::string_view rest = option.value; !rest.empty();) {
      const std::string_view word = leading_name(rest);
      const std::string_view separator = rest.substr(word.size(), 1);
      value += TRY(in_context(fmt::format("--{}", option.name), numbered(engine, std::string(word))));
      value += separator;
      rest.remove_prefix(word.size() + separator.size());
    }
    option.value = std::move(value);
  }
  return options;
}

}  // namespace berth::cli
