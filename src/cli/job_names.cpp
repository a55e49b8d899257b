#include "cli/job_names.h"

#include "formats/slurm/sluid.h"

namespace berth::cli {

Result<engines::slurm::JobRun> run_named(const engines::Engine& engine, const std::string& sluid) {
  if (engine.takes_sbatch_options()) return engines::slurm::run_with_sluid(sluid);
  return bad_input("{} is a SLUID, which only Slurm has, and the engine here is {}", sluid, engine.name())
      .help("give the job's number, or --engine slurm");
}

Result<std::string> numbered(const engines::Engine& engine, const std::string& job) {
  if (!formats::slurm::is_sluid(job)) return job;
  const engines::slurm::JobRun run = TRY(run_named(engine, job));
  if (run.is_latest) return run.job;
  return fail("{} was an earlier run of job {}, and has ended", job, run.job)
      .help(fmt::format("`berth history {}` shows it; {} names the latest job with that number", job, run.job));
}

Result<Strings> numbered(const engines::Engine& engine, Strings jobs) {
  for (std::string& job : jobs) job = TRY(numbered(engine, job));
  return jobs;
}

Result<std::vector<GivenOption>> with_numbered_dependencies(const engines::Engine& engine,
                                                            std::vector<GivenOption> options) {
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
