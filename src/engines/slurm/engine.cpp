#include "engines/slurm/engine.h"

#include "engines/cluster_engine.h"
#include "engines/slurm/accounting.h"
#include "engines/slurm/altering.h"
#include "engines/slurm/commands.h"
#include "engines/slurm/hooks/node_health.h"
#include "engines/slurm/job_script.h"
#include "engines/slurm/options.h"
#include "engines/slurm/reports.h"
#include "engines/slurm/running_config.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::engines::slurm {
namespace {

// The controller also lists jobs that ended in the last minutes. A file remembers which of them were reported.
Result<Tally> wait_for_own_jobs(const Vigil& vigil) {
  const std::string memo = sys::variable("HOME") + "/.local/state/berth-slurm-waited";
  const std::string reported = sys::read_value(memo);
  std::map<std::string, Record> ended;
  std::string listed;
  for (Pause pause;; pause.take(vigil.deadline)) {
    std::vector<Record> tasks = TRY(jobs_in_controller("--user=" + std::to_string(::geteuid())));
    std::erase_if(tasks, [](const Record& task) { return task.own_number() == sys::variable("SLURM_JOB_ID"); });
    listed.clear();
    for (const Record& task : tasks) {
      const std::string name = fmt::format("{}@{}", task.job, format_utc(task.submitted.value_or(Time())));
      if (is_over(task) && !is_among(name, reported)) ended[task.job] = task;
      listed += name + "\n";
    }
    const auto unfinished = std::ranges::find_if_not(tasks, is_over);
    if (unfinished == tasks.end()) break;
    if (vigil.has_run_out()) return tally_of(ended, true);
    if (!vigil.show_progress) continue;
    const std::string number(leading_digits(unfinished->job));
    std::erase_if(tasks, [&](const Record& task) { return leading_digits(task.job) != number; });
    vigil.show_progress({.number = to_number<JobNumber>(number).value_or(0)}, count_tasks(tasks));
  }
  if (sys::make_folders(sys::parent_of(memo), 0700)) static_cast<void>(sys::replace_file(memo, listed, 0600));
  return tally_of(ended, false);
}

class SlurmEngine final : public ClusterEngine {
 public:
  using ClusterEngine::ClusterEngine;

  Result<JobNumber> hand_in(const Request& request, const Work& work, const std::string& notice_command) override {
    const bool is_wrapped = needs_wrapper(work, notice_command);
    // The file may have been changed since a job that is run again was first submitted.
    const std::string& path = work.script_path;
    const bool is_file = !is_wrapped && !path.empty() && sys::read_file(path, kLargestScript) == work.script;

    Strings argv = {"sbatch", "--parsable"};
    if (!is_file && !directive_in(work.script, "job-name")) argv.push_back("--job-name=" + work.title);
    // As on one machine, a job whose dependency can never be met is cancelled.
    if (request.has_dependencies()) argv.emplace_back("--kill-on-invalid-dep=yes");
    append(argv, TRY(options_for(request, work.script)));
    argv.push_back(is_file ? path : "/dev/stdin");
    if (!is_wrapped) argv.insert(argv.end(), work.argv.begin() + 1, work.argv.end());

    const std::string script = is_wrapped ? TRY(wrapper_for(request, work, notice_command)) : work.script;
    Strings variables = sys::changes_to_reach(work.environment, "SLURM_CONF");
    append(variables, variables_overridden_by(request));
    // A token may have been renewed since the job was first submitted.
    if (const std::string token = sys::variable("SLURM_JWT"); !token.empty()) variables.push_back("SLURM_JWT=" + token);
    const sys::Captured result =
        TRY(sys::capture(argv, kPatience, {.input = script, .variables = std::move(variables)}));
    if (result.exit_code != 0) return refusal({.message = sys::complaint_in(result)}, request, work.script);
    if (!trim(result.errors).empty()) sys::tell(trim(result.errors));
    const auto number = to_number<JobNumber>(trim(cut(result.output, ';').first));
    if (!number) return fail("sbatch gave no job id: {}", trim(result.output));
    return *number;
  }

  Result<int> attach(const Record& task, const Strings& argv, bool terminal) override {
    if (task.user != sys::user_name(::geteuid()))
      return fail("permission denied: job {} belongs to {}", task.job, task.user);
    const std::vector<Strings> rows = TRY(ask_squeue("BatchHost WorkDir", {"--jobs=" + task.own_number()}));
    if (rows.empty()) return fail("job {} has ended", task.job);
    Strings command = {"srun",
                       "--jobid=" + task.own_number(),
                       "--overlap",
                       "--nodes=1",
                       "--ntasks=1",
                       "--nodelist=" + rows[0][0],
                       "--chdir=" + rows[0][1]};
    if (terminal) command.emplace_back("--pty");
    command.emplace_back("--");
    append(command, argv);
    // srun would take the shape of the step from the variables of a job that this runs in.
    Strings environment = sys::current_environment();
    if (!sys::variable("SLURM_JOB_ID").empty())
      std::erase_if(environment, [](const std::string& each) {
        return each.starts_with("SLURM_") && !each.starts_with("SLURM_CONF") && !each.starts_with("SLURM_JWT=");
      });
    sys::set_variable(environment, "BERTH_JOB_ID", task.job);
    return Failure(sys::execute(command, environment));
  }

  Result<> alter(const JobId& id, const TaskList& /*tasks*/, const Submission& amended,
                 const std::vector<GivenOption>& options) override {
    return alter_job(id, amended, options);
  }

  Result<int> run_attached(Request request, Work work, bool terminal) override {
    const bool is_step = !sys::variable("SLURM_JOB_ID").empty();
    Strings options = TRY(options_for(request));
    if (request.name.empty()) options.push_back("--job-name=" + work.title);
    if (!is_step) TRY(refuse_the_impossible(request, options));
    Strings argv = {request.is_shell && !is_step ? "salloc" : "srun"};
    append(argv, options);
    // The interactive step sees the job's GPUs and holds none, however the site has set salloc up.
    if (request.is_shell && !is_step) append(argv, {"srun", "--interactive", "--preserve-env"});
    // As on one machine, a step waits only if it asks for cards of its own.
    if (is_step) argv.emplace_back(request.resources.gpus > 0 ? "--exact" : "--overlap");
    if (terminal) argv.emplace_back("--pty");
    argv.emplace_back("--");
    append(argv, work.argv);
    for (const std::string& name : variables_overridden_by(request)) sys::unset_variable(work.environment, name);
    return Failure(sys::execute(argv, work.environment));
  }

  Result<bool> change(JobAction action, const Strings& ids) override {
    Strings jobs;
    for (const JobId& id : TRY(parse_job_ids(ids))) jobs.push_back(to_string(id));
    for (const Record& task :
         ids.empty() ? TRY(jobs_in_controller("--user=" + std::to_string(::geteuid()))) : std::vector<Record>()) {
      if (action == JobAction::kCancel ? !is_over(task) : task.outcome.state == JobState::kPending)
        jobs.push_back(std::string(cut(task.job, '%').first) + (contains(task.job, "%") ? "]" : ""));
    }
    bool all_done = true;
    for (const std::string& job : jobs) {
      const Result<> done = change_one(action, job, !ids.empty());
      if (!done) sys::tell(done.error());
      all_done = all_done && done;
    }
    return all_done;
  }

  Result<> set_drained(const Gpu& card, const std::optional<std::string>& reason) override {
    return set_node_service(card, reason);
  }

  Result<Explanation> explain_request(const Request& request, const std::string& script) override {
    return slurm::explain_request(request, script);
  }

 private:
  Result<std::vector<GpuStatus>> cards() override { return list_gpus(home()); }
  Result<std::vector<Record>> tasks_of(const JobId& id) override { return slurm::tasks_of(id); }
  Result<std::vector<QueueEntry>> entries_of(const std::string& user) override { return list_queue(home(), user); }
  Result<Tally> wait_for_all_mine(const Vigil& vigil) override { return wait_for_own_jobs(vigil); }
  std::string cluster() override { return cluster_name(); }
  std::optional<std::string> directive_of(const Work& work, std::string_view option) override {
    return directive_in(work.script, option);
  }
  Result<Explanation> explain_pending(const Record& task) override { return slurm::explain_pending(task); }
  void explain_running(const Record& task, Explanation& answer) override { name_holding_steps(task, answer); }

  Result<queue::Tail> output_of(const Record& task, Stream stream) override {
    return queue::Tail(TRY(output_file_of(task, stream)), credentials_of(task));
  }

  [[nodiscard]] bool is_this_job(const JobId& id) const override {
    return is_among(to_string(id), sys::variable("SLURM_JOB_ID") + " " + sys::variable("SLURM_ARRAY_JOB_ID"));
  }

  std::string isolation() override {
    const std::optional<bool> confines = is_set_to_confine();
    if (!confines) return "unknown";
    return *confines ? "cgroup" : "none";
  }

  // Once srun has taken over, its refusal could not be told from the command's own exit code.
  Result<> refuse_the_impossible(const Request& request, const Strings& options) {
    Strings argv = {"srun", "--test-only"};
    append(argv, options);
    argv.emplace_back("true");
    const Result<std::string> trial = sys::output_of(argv, kPatience, {.variables = variables_overridden_by(request)});
    if (trial || contains_any(trial.error().message, "busy drained reserved")) return {};
    return refusal(trial.error(), request, "");
  }

  static Result<> change_one(JobAction action, const std::string& job, bool must_exist) {
    // scancel says nothing of a job that is not there.
    if (must_exist) {
      const std::vector<Record> tasks = TRY(slurm::tasks_of(TRY(parse_job_id(job))));
      if (action == JobAction::kHold) TRY(check_holdable(job, tasks));
    }
    if (action == JobAction::kCancel) {
      TRY(ask({"scancel", job}));
    } else {
      TRY(ask({"scontrol", action == JobAction::kHold ? "uhold" : "release", job}));
    }
    return {};
  }
};

}  // namespace

std::unique_ptr<Engine> make_engine(const EngineEntry& entry, queue::Home home) {
  return std::make_unique<SlurmEngine>(entry, std::move(home));
}

}  // namespace berth::engines::slurm
