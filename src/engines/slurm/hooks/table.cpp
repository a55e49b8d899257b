#include "engines/slurm/hooks/table.h"

#include <unistd.h>

#include "check/at_submission.h"
#include "engines/slurm/hooks.h"
#include "engines/slurm/hooks/node_health.h"
#include "node/hook_log.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/worker.h"

namespace berth::engines::slurm {
namespace {

// Slurm waits for a Prolog for ten seconds before the job's first step complains.
constexpr Seconds kJobHookDeadline{5};
// slurmd kills the health check after a minute.
constexpr Seconds kHealthCheckDeadline{50};

// The exit code is 0 whatever happens, since Slurm drains a node whose hook fails.
int run_with_deadline(const Arguments& arguments, Result<std::string> (*body)(const queue::Home&), Seconds deadline) {
  const Result<std::string> output = sys::within(deadline, [&] { return queue::Home::locate().and_then(body); });
  if (output) {
    static_cast<void>(sys::write_all(STDOUT_FILENO, *output, "standard output"));
    return 0;
  }
  std::string subject = arguments.operands.front();
  // The health check belongs to no job.
  if (const std::string job = sys::variable("SLURM_JOB_ID"); !job.empty()) subject += " of job " + job;
  node::log_hook_failure(fmt::format("{}: {}", subject, output.error().message));
  return 0;
}

Result<int> run_prolog(const std::string& /*folder*/, const Arguments& arguments) {
  return run_with_deadline(arguments, prolog, kJobHookDeadline);
}

Result<int> run_epilog(const std::string& /*folder*/, const Arguments& arguments) {
  return run_with_deadline(arguments, epilog, kJobHookDeadline);
}

Result<int> run_task_prolog(const std::string& /*folder*/, const Arguments& arguments) {
  return run_with_deadline(arguments, task_prolog, kJobHookDeadline);
}

Result<int> run_health_check(const std::string& /*folder*/, const Arguments& arguments) {
  return run_with_deadline(arguments, health_check, kHealthCheckDeadline);
}

Result<int> run_slurm_check(const std::string& /*folder*/, const Arguments& /*arguments*/) {
  check::print_faults_for_hook("#SBATCH", true);
  return 0;
}

}  // namespace

HookTable hook_table() {
  return {.hooks = {{.name = "slurm-prolog", .run = run_prolog},
                    {.name = "slurm-epilog", .run = run_epilog},
                    {.name = "slurm-task-prolog", .run = run_task_prolog},
                    {.name = "slurm-health-check", .run = run_health_check},
                    {.name = "slurm-check", .run = run_slurm_check}},
          .usage = "slurm-prolog | slurm-epilog | slurm-task-prolog | slurm-health-check | slurm-check",
          .details =
              "Slurm's hooks for jobs exit with 0 within six seconds whatever happens, so they never drain a node.\n"};
}

}  // namespace berth::engines::slurm
