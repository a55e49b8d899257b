#include "cli/verb.h"
#include "engines/setup.h"
#include "engines/sge/hooks.h"
#include "engines/sge/job_script.h"
#include "engines/slurm/hooks.h"
#include "engines/slurm/hooks/node_health.h"
#include "node/hook_log.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/worker.h"

namespace berth::cli {
namespace {

// Slurm waits for a Prolog for ten seconds before the job's first step complains.
constexpr Seconds kDeadline{5};

int run_slurm_hook(std::string_view name, Result<std::string> (*body)(const queue::Home&),
                   Seconds deadline = kDeadline) {
  const Result<std::string> output = sys::within(deadline, [&] { return queue::Home::locate().and_then(body); });
  if (output) {
    static_cast<void>(print(*output));
  } else {
    // The health check belongs to no job.
    const std::string job = sys::variable("SLURM_JOB_ID");
    node::log_hook_failure(fmt::format("{}{}: {}", name, job.empty() ? "" : " of job " + job, output.error().message));
  }
  return 0;
}

Result<> run_sge_hook(std::string_view name, const std::string& folder, const Arguments& arguments) {
  if (name == "sge-sensor") return engines::sge::run_sensor(folder);
  if (name == "sge-after")
    return engines::sge::check_dependencies({arguments.operands.begin() + 1, arguments.operands.end()});
  if (!is_among(name, "sge-jsv sge-apply sge-remove") || folder.empty())
    return bad_input("name a hook").help("see `berth hook --help`");
  if (name == "sge-jsv") return engines::sge::run_jsv(folder);
  if (name == "sge-remove") return engines::sge::remove_from_cell(folder, arguments.has("dry-run"));
  return engines::sge::apply_to_cell(folder, TRY(engines::read_wanted(arguments)), arguments.has("dry-run"));
}

Result<int> hook(const Arguments& arguments) {
  const std::string name = arguments.operands.empty() ? "" : arguments.operands[0];
  const std::string folder = arguments.operands.size() > 1 ? arguments.operands[1] : "";
  if (name == "slurm-prolog") return run_slurm_hook(name, engines::slurm::prolog);
  if (name == "slurm-epilog") return run_slurm_hook(name, engines::slurm::epilog);
  if (name == "slurm-task-prolog") return run_slurm_hook(name, engines::slurm::task_prolog);
  // slurmd kills it after a minute.
  if (name == "slurm-health-check") return run_slurm_hook(name, engines::slurm::health_check, Seconds(50));
  if (name == "sge-shepherd") return engines::sge::wrap_shepherd(folder);
  TRY(run_sge_hook(name, folder, arguments));
  return 0;
}

}  // namespace

Verb hook_verb() {
  return {
      .usage =
          "slurm-prolog | slurm-epilog | slurm-task-prolog | slurm-health-check\n"
          "       berth hook sge-shepherd | sge-sensor | sge-jsv | sge-apply | sge-remove DIR",
      .details =
          R"(The scripts that `berth setup slurm` and `berth setup sge` write run these. Failures are logged to syslog, and
to hook.log in BERTH_HOME.

Slurm's hooks for jobs exit with 0 within six seconds whatever happens, so they never drain a node. Grid Engine's shepherd
wrapper does not start a job that it cannot give its cards and confine.

DIR/apply runs sge-apply, which puts the hooks, the GPU resource and each host's count into the cell with qconf, and notes
what it found there in DIR/applied. DIR/remove runs sge-remove, which puts that back. Run them as root on an admin host.
)",
      .options = {{"host", 0, "NAME:GPUS", "sge-apply: as for `berth setup sge`"},
                  {"resource", 0, "NAME", "sge-apply: likewise"},
                  {"per", 0, "UNIT", "sge-apply: likewise"},
                  {"dry-run", 'n', "", "have sge-apply or sge-remove only say what it would change"}},
      .run = hook};
}

}  // namespace berth::cli
