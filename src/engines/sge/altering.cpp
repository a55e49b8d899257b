#include "engines/sge/altering.h"

#include <algorithm>
#include <string>

#include "engines/sge/options.h"
#include "engines/sge/qconf.h"
#include "engines/sge/reports.h"
#include "requests/option_table.h"
#include "sys/files.h"
#include "sys/terminal.h"

namespace berth::engines::sge {
namespace {

constexpr std::string_view kResourceOptions =
    "gpus gres gpus-per-node gpus-per-task gpu-type gpu-mem mem mem-per-cpu mem-per-gpu time nodelist";
constexpr std::string_view kSlotOptions = "cpus cpus-per-task cpus-per-gpu nodes ntasks ntasks-per-node tasks-per-node";

// qalter replaces the whole of -l, so what the job has from its script or the cell's defaults is repeated.
Result<Strings> resource_changes(const formats::sge::ListedJob& listed, Request request, bool changes_slots) {
  if (!changes_slots) request.resources.cpus = listed.slots / request.nodes;
  auto items = listed.requests;
  if (!request.time_limit) items.erase("h_rt");
  Strings changes;
  const Strings wanted = TRY(resource_options(request));
  if (const auto list = std::ranges::find(wanted, "-l"); list != wanted.end()) {
    for (const std::string_view item : split(*std::next(list), ','))
      items[std::string(cut(item, '=').first)] = cut(item, '=').second;
  }
  Strings pairs;
  for (const auto& [name, value] : items) pairs.push_back(fmt::format("{}={}", name, value));
  if (!pairs.empty() || !listed.requests.empty()) changes = {"-l", pairs.empty() ? "arch=*" : join(pairs, ",")};
  if (!changes_slots) return changes;
  if (const auto slots = std::ranges::find(wanted, "-pe"); slots != wanted.end()) {
    changes.insert(changes.end(), slots, slots + 3);
  } else if (!listed.parallel_environment.empty()) {
    append(changes, {"-pe", listed.parallel_environment, "1"});
  }
  return changes;
}

Failure refused_for_verifier(Failure failure) {
  return std::move(failure).help(
      "the cell lets no job be changed behind its verifier's back; cancel the job, and use `berth rerun` with the "
      "changes");
}

// berth's JSV has written down what the job is to be given, and qalter would not have it look again.
Result<> check_cards_may_change(const std::vector<GivenOption>& options) {
  const auto bears_on_cards = [](const GivenOption& option) {
    return contains(option.name, "gpu") || option.name == "gres" || is_among(option.name, kSlotOptions);
  };
  if (std::ranges::none_of(options, bears_on_cards)) return {};
  const std::string verifier = TRY(configuration_of("global")).get("jsv_url");
  if (verifier.empty() || lower(verifier) == "none") return {};
  return refused_for_verifier(fail("in this cell, a job's GPUs and CPUs cannot be changed"));
}

// The script that berth gave to qsub checks how the jobs that it first depended on have ended.
Result<Strings> dependency_changes(const Request& request) {
  Strings jobs;
  for (const Dependency& each : request.after) {
    if (each.kind != Dependency::Kind::kAny)
      return fail("on Grid Engine, a submitted job can only be made to wait for another's end, however it ends")
          .help("write --after afterany:JOB, or use `berth rerun`");
    jobs.push_back(std::to_string(each.job.number));
  }
  return Strings{"-hold_jid", jobs.empty() ? "NONE" : join(jobs, ",")};
}

// qalter's words for an option that is not about resources.
Result<Strings> other_changes(const GivenOption& option, const Submission& job) {
  const Request& request = job.request;
  const std::string_view name = option.name;
  if (is_among(name, "after dependency")) return dependency_changes(request);
  if (name == "hold") return Strings{"-h", "u"};
  if (name == "chdir") return Strings{"-wd", sys::resolve_path(job.work.submit_folder, request.folder)};
  if (name == "array" && option.value.starts_with('%')) return Strings{"-tc", option.value.substr(1)};
  const requests::OptionRow* row = requests::find_row(name);
  if (row != nullptr && row->qsub.kind == requests::Support::Kind::kIgnoredWithNotice) return Strings();
  if (row != nullptr && row->qsub.kind == requests::Support::Kind::kTranslatedWithOption)
    row = requests::find_row(row->qsub.text);
  if (row != nullptr && row->qsub.translation != nullptr && name != "array") return row->qsub.translation(request);
  return fail("Grid Engine cannot change --{} once a job has been submitted", name)
      .help("`berth rerun` submits it again, with any changes");
}

}  // namespace

Result<> alter_job(const JobId& id, const TaskList& tasks, const Submission& amended,
                   const std::vector<GivenOption>& options) {
  if (id.task) return fail("on Grid Engine, the tasks of an array can only be changed together");
  Strings argv = {"qalter"};
  bool changes_resources = false;
  bool changes_slots = false;
  bool changes_start = false;
  for (const GivenOption& option : options) {
    changes_start = changes_start || !is_among(option.name, "name job-name");
    if (is_among(option.name, kSlotOptions)) changes_slots = true;
    if (is_among(option.name, kSlotOptions) || is_among(option.name, kResourceOptions)) {
      changes_resources = true;
    } else {
      append(argv, TRY(other_changes(option, amended)));
    }
  }
  // qalter would take the change, and apply it only if the job is run again.
  const TaskCounts counts = count_tasks(tasks);
  if (changes_start && counts.waiting == 0)
    return fail("Grid Engine cannot change the time limit of a running job, nor anything else but its name");

  TRY(check_cards_may_change(options));
  const std::vector<formats::sge::ListedJob> jobs = TRY(list_jobs(tasks.front().user));
  const auto listed = std::ranges::find_if(
      jobs, [&](const formats::sge::ListedJob& job) { return job.entry.id.number == id.number && !job.entry.started; });
  if (changes_resources && listed == jobs.end()) return fail("job {} has just started", id.number);
  if (changes_resources) append(argv, TRY(resource_changes(*listed, amended.request, changes_slots)));
  if (argv.size() == 1) return {};

  argv.push_back(std::to_string(id.number));
  Result<std::string> done = ask(argv);
  if (!done && contains(done.error().message, "jsv_allowed_mod")) return refused_for_verifier(Failure(done.error()));
  TRY(std::move(done));
  if (changes_start && counts.running > 0)
    sys::tell("the tasks that are already running keep what they were started with");
  return {};
}

}  // namespace berth::engines::sge
