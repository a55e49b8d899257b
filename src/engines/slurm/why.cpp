#include "check/why.h"

#include <functional>

#include "base/host_list.h"
#include "check/at_submission.h"
#include "check/this_host.h"
#include "engines/slurm/commands.h"
#include "engines/slurm/holders.h"
#include "engines/slurm/options.h"
#include "engines/slurm/reports.h"
#include "formats/slurm/shape.h"
#include "sched/node_loads.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::engines::slurm {
namespace {

using Verdict = Explanation::Verdict;

// Each option is "--name=value".
Result<Demand> demand_of_options(const Strings& options) {
  formats::slurm::Shape shape;
  std::map<std::string_view, std::string_view> given;
  for (const std::string& option : options) {
    const auto [name, value] = cut(std::string_view(option).substr(2), '=');
    TRY(in_context(option, shape.apply(name, value)));
    given[name] = value;
  }
  Demand demand = shape.demand();
  demand.time = parse_time_limit(given["time"]).value_or(std::nullopt);
  demand.partitions = TRY(expand_host_list(given["partition"]));
  demand.only_nodes = TRY(expand_host_list(given["nodelist"]));
  // Slurm must use the nodes in --nodelist, and may add others to make up the count.
  if (demand.only_nodes.size() < demand.nodes) demand.only_nodes.clear();
  demand.excluded_nodes = TRY(expand_host_list(given["exclude"]));
  demand.constraint = given["constraint"];
  demand.account = lower(given["account"]);
  return demand;
}

// The files show causes that a listing cannot, but a cluster may have none here.
Result<Explanation> explain_on_cluster(const Strings& options, const std::string& script) {
  const std::string listing = TRY(ask({"scontrol", "--all", "--details", "show", "node"})) +
                              TRY(ask({"scontrol", "--all", "show", "partition"}));
  check::Library library;
  static_cast<void>(check::add_slurm_files(library));
  TRY(library.add_text(sys::parent_of(check::find_slurm_conf()) + "/(scontrol show node)", listing));
  std::deque<check::Site> sites = TRY(library.sites(check::installed_slurm(), true));
  const auto site = std::ranges::find_if(sites, [](const check::Site& each) { return !each.listing.empty(); });
  if (site == sites.end()) return fail("the cluster has no nodes");
  std::optional<Demand> demand;
  Explanation answer;
  if (script.empty()) {
    demand = TRY(demand_of_options(options));
    answer = TRY(check::explain_at_site(*demand, *site));
  } else {
    const formats::Source source =
        TRY(formats::decode_source("the script", check::with_directives(script, "#SBATCH", options)));
    demand = check::demand_of_script(source, *site);
    answer = TRY(check::explain_at_site(source, *site));
  }
  if (demand && answer.verdict != Verdict::kCannotRun)
    sched::add_loads(TRY(loads_of_nodes(site->listing)), *demand, answer);
  return answer;
}

// What squeue says of a waiting job, as the options that would ask for the same.
Strings options_of_pending(const std::string& job, const Strings& row) {
  Strings options;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty() && !is_among(value, "N/A (null) 0")) options.push_back(fmt::format("--{}={}", name, value));
  };
  const auto gpus_in = [](const std::string& field) {
    const std::vector<Gres> all = resources_in(field);
    const auto gpus = std::ranges::find(all, "gpu", &Gres::name);
    return gpus == all.end() ? "" : fmt::format("{}{}{}", gpus->type, gpus->type.empty() ? "" : ":", gpus->count);
  };
  std::size_t next = 0;
  for (const std::string_view name : words("nodes partition gres time cpus-per-task nodelist constraint"))
    add(name, row[next++]);
  // A job that states no tasks is listed with one, which as an option would keep it to one node.
  if (const std::string& tasks = row[next++]; tasks != "1") add("ntasks", tasks);
  add("gpus", gpus_in(row[next++]));
  add("gpus-per-task", gpus_in(row[next++]));
  // This is for each CPU if the job asked so, which is then less than it needs.
  add("mem", row[next]);
  // Slurm 22.05 has no long name for this field.
  const std::string excluded = ask({"squeue", "--noheader", "--all", "--jobs=" + job, "--format=%x"}).value_or("");
  add("exclude", trim(cut(excluded, '\n').first));
  return options;
}

std::string words_for(const std::string& reason) {
  static const std::map<std::string_view, std::string_view> known = {
      {"Resources", "waits for other jobs to free what it needs"},
      {"Priority", "waits behind jobs of higher priority"},
      {"Dependency", "waits for the jobs that it depends on"},
      {"DependencyNeverSatisfied", "depends on a job that ended in another way, and will never start"},
      {"JobHeldUser", "is held; `berth release` lets it start"},
      {"JobHeldAdmin", "is held by an administrator"},
      {"JobArrayTaskLimit", "waits because as many of its tasks are running as its --array allows"},
      {"BeginTime", "waits for its start time, as every job does for a while after a requeue"},
      {"None", "has not been looked at by the scheduler yet"}};
  if (const auto found = known.find(reason); found != known.end()) return std::string(found->second);
  if (reason.starts_with("QOS") || reason.starts_with("Assoc"))
    return fmt::format(
        "is stopped by a limit of its account or QOS ({}); `sacctmgr show qos` and `show assoc` list them", reason);
  return "waits: " + reason;
}

// Slurm reckons a year for a job that has no limit, and adds such years up.
std::string end_of_wait(Time start) {
  if (start > sys::now() + std::chrono::days(300)) return " for jobs that have no time limit";
  return "; if every job runs to its time limit, until " + format_local(start);
}

// From a line of `scontrol --oneliner show step`, the fields that numbered_steps_of asks squeue for. It is empty if a
// line break in the step's name has cut the line short.
Strings step_in_line(std::string_view line) {
  const std::string_view from_name = line_value(line, "Name");
  const std::size_t name_end = from_name.find(" Network=");
  if (!line.starts_with("StepId=") || name_end == std::string_view::npos) return {};
  Strings step = {std::string(cut(cut(line, ' ').first, '=').second), std::string(from_name.substr(0, name_end))};
  for (const std::string_view key : words("CPUs NodeList")) step.emplace_back(cut(line_value(line, key), ' ').first);
  for (const std::string_view key : words("TresPerNode TresPerStep TresPerTask TresPerSocket"))
    step.emplace_back(cut(line_value(from_name.substr(name_end), key), ' ').first);
  return step;
}

// The controller keeps a place for a step that it could not create yet, and numbers it later.
bool has_waiting_step(const Record& job) {
  const std::string listing = ask({"scontrol", "--oneliner", "show", "step", job.own_number()}).value_or("");
  return std::ranges::any_of(split(listing, '\n'), [&](std::string_view line) {
    const auto [id, step] = cut(cut(cut(line, ' ').first, '=').second, '.');
    return line.starts_with("StepId=") && (id == job.job || id == job.own_number()) &&
           (step == "TBD" || contains(line, " State=PENDING "));
  });
}

std::vector<Strings> numbered_steps_of(const Record& job) {
  std::vector<Strings> steps =
      ask_squeue("StepID StepName NumCPUs Nodes tres-per-node tres-per-step tres-per-task tres-per-socket",
                 {"--steps", "--jobs=" + job.job})
          .value_or(std::vector<Strings>());
  const auto has_number = [](const Strings& step) { return !step.empty() && is_digits(cut(step[0], '.').second); };
  std::erase_if(steps, std::not_fn(has_number));
  if (!steps.empty()) return steps;
  // Only scontrol, whose fields are less safe, lists the steps of a job that manages its own (--stepmgr).
  const std::string listing = ask({"scontrol", "--oneliner", "show", "step", job.own_number()}).value_or("");
  for (const std::string_view line : split(listing, '\n')) {
    Strings step = step_in_line(line);
    // The last task of an array has the array's own number, by which the steps of every task are listed.
    if (has_number(step) && is_among(cut(step[0], '.').first, job.job + " " + job.own_number()))
      steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace

Result<Explanation> explain_request(const Request& request, const std::string& script) {
  const Strings options = TRY(options_for(request, script));
  Explanation answer = TRY(explain_on_cluster(options, script));
  // Slurm has the last word, since it also knows accounts, quotas and the site's plugins.
  Strings argv = {"sbatch", "--test-only"};
  append(argv, options);
  const std::string input = script.empty() ? "#!/bin/sh\n" : script;
  Strings variables = variables_overridden_by(request);
  variables.emplace_back("SLURM_TIME_FORMAT=%s");
  const sys::Captured trial = TRY(sys::capture(argv, kPatience, {.input = input, .variables = variables}));
  const std::string_view said = trim(trial.errors);
  if (trial.exit_code != 0) {
    if (answer.verdict != Verdict::kCannotRun) {
      answer.summary = "Slurm refuses the request, though its nodes would do";
      answer.only_engine_knows_why = true;
    }
    answer.verdict = Verdict::kCannotRun;
    answer.notes.push_back("Slurm says: " + sys::complaint_in(trial));
    return answer;
  }
  const std::size_t at = said.find("to start at ");
  const Time start =
      time_in(leading_name(at == std::string_view::npos ? "" : said.substr(at + 12))).value_or(sys::now());
  const bool must_wait = start > sys::now() + Seconds(5);
  if (answer.verdict == Verdict::kCannotRun) {
    answer.notes.push_back(answer.summary);
    if (!script.empty() && check::installed_slurm() == 2605U)
      answer.notes.emplace_back("Slurm 26.05 accepts more --gpus than one node has, and may then give the job fewer");
  }
  answer.verdict = must_wait ? Verdict::kWaits : Verdict::kCanRun;
  answer.summary = must_wait ? "the request would wait" + end_of_wait(start) : "the request can start now";
  if (must_wait) answer.notes.emplace_back("that is Slurm's estimate, which also counts jobs ahead that cannot start");
  answer.help.clear();
  return answer;
}

Result<Explanation> explain_pending(const Record& job) {
  const std::vector<Strings> rows =
      TRY(ask_squeue("NumNodes Partition tres-per-node TimeLimit cpus-per-task ReqNodes Feature NumTasks "
                     "tres-per-job tres-per-task MinMemory Reason",
                     {"--jobs=" + job.own_number(), "--states=PENDING"}));
  if (rows.empty())
    return Explanation{.verdict = Verdict::kRunning, .summary = fmt::format("job {} has just started", job.job)};
  const Strings& row = rows[0];
  const std::string& reason = row.back();
  Explanation answer;
  if (contains_any(reason, "Resources Priority None Node Partition Constraints"))
    answer = explain_on_cluster(options_of_pending(job.own_number(), row), "").value_or(Explanation());
  if (answer.verdict == Verdict::kCannotRun) answer.notes.insert(answer.notes.begin(), answer.summary);
  if (answer.verdict != Verdict::kCannotRun)
    answer.verdict = reason == "DependencyNeverSatisfied" ? Verdict::kCannotRun : Verdict::kWaits;
  answer.summary = fmt::format("job {} {}", job.job, words_for(reason));
  return answer;
}

void name_holding_steps(const Record& job, Explanation& answer) {
  const bool is_one_waiting = has_waiting_step(job);
  if (is_one_waiting) answer.summary += "; a step of it is waiting to start";
  const auto has_gpu = [](const std::string& field) { return count_gres(resources_in(field), "gpu") > 0; };
  for (const Strings& step : numbered_steps_of(job)) {
    const std::string& id = step[0];
    const std::string& name = step[1];
    // A step that asks for nothing is listed with what it inherited from the job.
    const bool has_no_gpu = std::none_of(step.begin() + 4, step.end(), has_gpu);
    answer.rows.push_back(
        {.subject = fmt::format("step {} ({})", id, name),
         .has = fmt::format("{} on {}", count_of(to_number<std::uint64_t>(step[2]).value_or(0), "CPU"), step[3]),
         .lacks = has_no_gpu ? "holds its CPUs" : "holds its CPUs and GPUs, unless it has --overlap"});
    if (!is_one_waiting || has_no_gpu || !is_among(name, "bash sh zsh csh tcsh fish ksh dash")) continue;
    answer.summary += fmt::format("; its step {} is a shell, and holds the GPUs", id);
    answer.help = check::installed_slurm().value_or(2011) >= 2011
                      ? "add --overlap to the srun, or use `berth shell`; a site mends it with "
                        "LaunchParameters=use_interactive_step"
                      : "start the shell with --gres=gpu:0; a site puts that in SallocDefaultCommand";
  }
}

}  // namespace berth::engines::slurm
