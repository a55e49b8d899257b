#include <unistd.h>

#include <algorithm>

#include "compat/commands.h"
#include "compat/submission.h"
#include "compat/tasks.h"
#include "formats/slurm/values.h"
#include "queue/client/attached.h"
#include "queue/client/step.h"
#include "queue/client/visiting.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"

namespace berth::compat {
namespace {

// Set for the srun that is its own job's first process.
constexpr const char* kWholeJobVariable = "BERTH_WHOLE_STEP";

queue::Narrator narrator_of(const std::string& command, bool is_quiet) {
  const auto say = [=](const std::string& text) {
    if (!is_quiet) remark(command, text);
  };
  const bool allocates = command == "salloc";
  return {.accepted =
              [=](const queue::Accepted& job) {
                if (!job.reason.empty()) say(fmt::format("job {} queued and waiting for resources", job.number));
              },
          .started =
              [=](JobNumber job, const queue::Started& /*started*/, bool has_waited) {
                if (has_waited) say(fmt::format("job {} has been allocated resources", job));
                if (allocates) say(fmt::format("Granted job allocation {}", job));
              },
          .ended =
              [=](JobNumber job, const Outcome& outcome) {
                if (!outcome.reason.empty()) remark(command, fmt::format("job {} {}", job, describe(outcome)));
                if (allocates) say(fmt::format("Relinquishing job allocation {}", job));
              }};
}

Result<int> run_as_job(const std::string& command, Asked asked, Work work, bool terminal) {
  queue::Client client(TRY(queue::Home::locate()));
  const queue::Narrator narrator = narrator_of(command, asked.arguments.has("quiet"));
  const std::string program = asked.arguments.operands.empty() ? "" : asked.arguments.operands[0];
  queue::Submit submission = TRY(submission_of(client, std::move(asked), std::move(work), program, false));
  Result<int> code = queue::run_attached(client, std::move(submission), terminal, narrator);
  if (!code) return Failure(std::move(code.error())).in("Unable to allocate resources").blame(Blame::kOperation);
  return code;
}

// A step takes its layout from the job, unless it states its own. This returns true for a step that states none, which
// shares the job as it is and never waits.
bool inherit_layout(Arguments& arguments) {
  const bool states_tasks = requests::states(arguments.options, requests::Subject::kTaskCount);
  const bool states_gpus = requests::states(arguments.options, requests::Subject::kGpuCount);
  const bool states_own_cpus = arguments.has("exact") || arguments.has("exclusive");
  std::vector<GivenOption> inherited;
  const auto inherit = [&](std::string_view name, const char* variable) {
    if (const std::string value = sys::variable(variable); !value.empty())
      inherited.push_back({.name = name, .value = value});
  };
  if (!states_tasks) inherit("ntasks", "SLURM_NTASKS");
  if (!states_gpus) inherit("gpus-per-task", "SLURM_GPUS_PER_TASK");
  inherit("gpu-bind", "SLURM_GPU_BIND");
  inherit("overcommit", "SLURM_OVERCOMMIT");
  if (sys::variable("SLURM_OPEN_MODE") == "a") inherited.push_back({.name = "open-mode", .value = "append"});
  arguments.options.insert(arguments.options.begin(), inherited.begin(), inherited.end());
  return !states_tasks && !states_gpus && !states_own_cpus;
}

std::string binding_of(const Asked& asked) {
  if (const auto stated = asked.arguments.last("gpu-bind")) return *stated;
  if (asked.shape.gpus_per_task > 0U) return fmt::format("per_task:{}", asked.shape.gpus_per_task.value_or(1));
  const std::string per_gpu =
      asked.shape.tasks_per_gpu ? std::to_string(*asked.shape.tasks_per_gpu) : sys::variable("SLURM_NTASKS_PER_GPU");
  return per_gpu.empty() ? "none" : "single:" + per_gpu;
}

JobNumber number_of(const queue::Allocation& allocation) {
  return allocation.own_number > 0 ? allocation.own_number : allocation.job.number;
}

// This same command line runs inside the job, where it is a step like any other.
Result<int> run_in_other_job(const queue::Home& home, const JobId& job, const Arguments& given, Strings words) {
  Strings environment = sys::current_environment();
  drop_enclosing_job(environment);
  sys::unset_variable(environment, kWholeJobVariable);
  sys::set_variable(environment, "BERTH_HOME", home.folder());
  words.insert(words.begin(), {sys::own_program_path(), "slurm", "srun"});
  queue::Visit visit{.task = job,
                     .argv = std::move(words),
                     .has_terminal = given.has("pty") && ::isatty(STDIN_FILENO) == 1,
                     .environment = std::move(environment)};
  visit.folder = TRY(sys::working_folder());
  queue::Client client(home);
  return in_context(fmt::format("Unable to confirm allocation for job {}", to_string(job)),
                    queue::visit_job(client, std::move(visit)));
}

Result<int> run_as_step(const queue::Home& home, const queue::Allocation& allocation, const Asked& asked,
                        bool is_whole_job, bool takes_job_as_it_is) {
  const Arguments& given = asked.arguments;
  const Request& request = asked.request;
  const std::string own_id = std::to_string(number_of(allocation));
  Strings environment =
      is_whole_job ? sys::current_environment() : formats::slurm::exported(sys::current_environment(), request.exports);
  sys::unset_variable(environment, kWholeJobVariable);
  // As in a job that `berth submit` or `berth shell` made.
  if (sys::find_variable(environment, "SLURM_JOB_NODELIST").empty()) {
    Strings described;
    describe_job({}, described);
    append(described, {"SLURM_JOB_ID=" + own_id, "SLURM_JOBID=" + own_id});
    sys::set_variables(environment, described);
  }
  if (request.cpus_per_task > 0)
    sys::set_variable(environment, "SLURM_CPUS_PER_TASK", std::to_string(request.cpus_per_task));

  const bool overlaps = given.has("overlap") || given.has("interactive") || takes_job_as_it_is;
  const bool is_exact = !is_whole_job && !overlaps && (given.has("exact") || request.exclusive);
  const queue::StepManner manner{.overlaps = overlaps, .cpus = is_exact ? std::max(1U, request.resources.cpus) : 0};
  Result<std::vector<queue::VisibleCard>> grants =
      queue::claim_step(home, allocation, is_whole_job ? Request() : request, manner, environment);
  if (!grants) return fail("Unable to create step for job {}: {}", own_id, grants.error().message);
  return run_tasks({.allocation = allocation,
                    .allocation_file = home.allocation_file(allocation.job),
                    .argv = given.operands,
                    .environment = std::move(environment),
                    .folder = request.folder,
                    .streams = request.streams,
                    .name = request.name.empty() ? sys::variable("BERTH_JOB_NAME") : request.name,
                    .own_name = request.name.empty() ? sys::name_of(given.operands.front()) : request.name,
                    .tasks = request.tasks,
                    .grants = *std::move(grants),
                    .binding = binding_of(asked),
                    .labels_lines = given.has("label"),
                    .stops_at_failure = given.last("kill-on-bad-exit").value_or("0") != "0"});
}

}  // namespace

Result<int> srun(Strings words) {
  Arguments arguments =
      TRY(parse_arguments(requests::options_of(requests::Command::kSrun), words, Operands::kEndOptions));
  if (arguments.operands.empty()) return fail("No command given to execute.");
  if (arguments.last("mpi").value_or("none") != "none") return unsupported("mpi");
  const queue::Home home = TRY(queue::Home::locate());
  const std::optional<queue::Allocation> allocation = queue::enclosing_allocation(home);
  if (const std::optional<std::string> id = arguments.last("jobid")) {
    const JobId job = TRY(parse_job_id(*id));
    if (!allocation || (job != allocation->job && job != JobId{.number = number_of(*allocation)}))
      return run_in_other_job(home, job, arguments, std::move(words));
  }
  const bool is_whole_job = !sys::variable(kWholeJobVariable).empty();
  const bool takes_job_as_it_is = allocation && !is_whole_job && inherit_layout(arguments);
  Asked asked = TRY(read_options(std::move(arguments), requests::Command::kSrun));
  TRY(cards_of_task(binding_of(asked), 0, 64));
  if (allocation) return run_as_step(home, *allocation, asked, is_whole_job, takes_job_as_it_is);
  if (is_whole_job) return fail("the job's allocation cannot be read");

  // The job runs this same command line, which is then its first step, and opens the files itself.
  if (asked.request.name.empty()) asked.request.name = shorten(sys::name_of(asked.arguments.operands[0]), kLongestName);
  asked.request.streams = {};
  asked.request.folder.clear();
  words.insert(words.begin(), {sys::own_program_path(), "slurm", "srun"});
  const bool terminal = asked.arguments.has("pty") && ::isatty(STDIN_FILENO) == 1;
  return run_as_job("srun", std::move(asked),
                    {.argv = std::move(words), .environment = {std::string(kWholeJobVariable) + "=1"}}, terminal);
}

Result<int> salloc(Strings words) {
  Arguments arguments =
      TRY(parse_arguments(requests::options_of(requests::Command::kSalloc), std::move(words), Operands::kEndOptions));
  const std::vector<GivenOption> preset = options_in_environment("SALLOC");
  arguments.options.insert(arguments.options.begin(), preset.begin(), preset.end());
  Asked asked = TRY(read_options(std::move(arguments), requests::Command::kSalloc));
  if (asked.request.name.empty()) asked.request.name = "interactive";
  Strings command = asked.arguments.operands;
  if (command.empty()) command = {sys::variable("SHELL").empty() ? "/bin/sh" : sys::variable("SHELL")};
  return run_as_job("salloc", std::move(asked), {.argv = std::move(command)}, ::isatty(STDIN_FILENO) == 1);
}

}  // namespace berth::compat
