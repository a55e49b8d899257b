#include "check/why.h"

#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/host_list.h"
#include "check/cluster_of.h"
#include "check/this_host.h"
#include "engines/cluster_engine.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/options.h"
#include "engines/sge/reports.h"
#include "formats/sge/grant.h"
#include "sched/cluster_fit.h"
#include "sched/node_loads.h"

namespace berth::engines::sge {
namespace {

using Verdict = Explanation::Verdict;

// Hosts that are out of service become groups of their own.
void mark_troubles(const std::vector<formats::sge::ListedHost>& hosts, Cluster& cluster) {
  std::vector<NodeGroup> groups;
  for (const NodeGroup& group : cluster.groups) {
    std::map<std::string, Strings> names_with;
    for (const std::string& name : group.names) {
      const auto host = std::ranges::find(hosts, cut(name, '.').first, &formats::sge::ListedHost::name);
      names_with[host == hosts.end() ? "" : host->trouble].push_back(name);
    }
    for (const auto& [trouble, names] : names_with) {
      NodeGroup& part = groups.emplace_back(group);
      std::tie(part.trouble, part.names) = std::tie(trouble, names);
    }
  }
  cluster.groups = std::move(groups);
}

// The request has patterns with "|" or "&" between them, and "!" before those that exclude.
bool names_host(const std::string& hosts, const std::string& name) {
  std::string request = hosts;
  const bool excludes_all = request.starts_with("!(");
  std::erase_if(request, [](char c) { return c == '(' || c == ')'; });
  const auto matches = [&](std::string_view pattern) {
    const bool excludes = pattern.starts_with('!');
    const std::string short_pattern(cut(pattern.substr(excludes ? 1 : 0), '.').first);
    return excludes != (::fnmatch(short_pattern.c_str(), std::string(cut(name, '.').first).c_str(), 0) == 0);
  };
  return excludes_all !=
         std::ranges::any_of(split(std::string_view(request).substr(excludes_all ? 1 : 0), '|'),
                             [&](std::string_view choice) { return std::ranges::all_of(split(choice, '&'), matches); });
}

Result<Explanation> explain_idle_cell(Demand demand, const std::string& hosts, const std::string& script) {
  check::Library library;
  TRY(check::add_grid_engine_listings(library));
  const std::deque<check::Site> sites = TRY(library.sites(std::nullopt, true));
  std::optional<Cluster> cluster = sites.empty() ? std::nullopt : check::sge_cluster_of(sites.front().cell);
  if (!cluster) return fail("the cell has no execution hosts");
  if (contains(script, "\n#$"))
    return check::explain_at_site(TRY(formats::decode_source("the script", script)), sites.front());
  mark_troubles(TRY(list_hosts()), *cluster);
  for (const NodeGroup& group : hosts.empty() ? std::vector<NodeGroup>() : cluster->groups)
    std::ranges::copy_if(group.names, std::back_inserter(demand.only_nodes),
                         [&](const std::string& name) { return names_host(hosts, name); });
  if (!hosts.empty() && demand.only_nodes.empty()) demand.only_nodes = {hosts};
  return sched::explain(demand, *cluster);
}

Result<std::map<std::string, sched::NodeLoad>> loads_of_hosts(const queue::Home& home) {
  std::map<std::string, std::optional<Time>> ends;
  for (const formats::sge::ListedJob& job : TRY(list_jobs(""))) {
    const QueueEntry& entry = job.entry;
    if (entry.started && entry.time_limit) ends[to_string(entry.id)] = *entry.started + *entry.time_limit;
  }
  std::map<std::string, sched::NodeLoad> loads;
  for (const GpuStatus& status : TRY(list_gpus(home))) {
    sched::NodeLoad& load = loads[status.gpu.host];
    const bool has_trouble = !status.is_free() && (status.job.empty() || !status.gpu.usable());
    const std::string_view trouble = status.gpu.usable() ? "in use outside Grid Engine" : status.state();
    load.cards.push_back({.is_free = status.is_free(), .trouble = std::string(has_trouble ? trouble : "")});
    if (status.job.empty()) continue;
    if (std::ranges::count(load.holders, status.job, &sched::NodeLoad::Holder::job) == 0)
      load.holders.push_back({.job = status.job, .until = ends[status.job]});
    ++std::ranges::find(load.holders, status.job, &sched::NodeLoad::Holder::job)->gpus;
  }
  return loads;
}

// `hosts` is the value of the request's `hostname`, if it has one.
Result<Explanation> explain_on_cell(const queue::Home& home, const Demand& demand, const std::string& hosts,
                                    const std::string& script) {
  Explanation answer = TRY(explain_idle_cell(demand, hosts, script));
  if (answer.verdict != Verdict::kCannotRun) sched::add_loads(TRY(loads_of_hosts(home)), demand, answer);
  return answer;
}

std::string hosts_in(const Strings& options) {
  for (const std::string& option : options) {
    for (const std::string_view request : split(option, ',')) {
      if (request.starts_with("hostname=")) return std::string(cut(request, '=').second);
    }
  }
  return "";
}

Demand demand_of(const formats::sge::ListedJob& job, const GpuResource& resource) {
  Demand demand{.time = job.entry.time_limit, .any_partition = true, .is_parallel = !job.parallel_environment.empty()};
  const formats::sge::ScopedRequest request = request_of(job, resource);
  // A parallel job may spread, so all that a host is sure to need is one slot's share.
  demand.each.gpus = std::max({request.global, request.master, request.slave}) / 1000;
  return demand;
}

void add_refusals(const queue::Home& home, const Record& task, Explanation& answer) {
  for (const Record& record : records_of_cell(home, {.job = task.job, .states = {JobState::kRequeued}})) {
    if (!record.outcome.reason.empty())
      answer.notes.push_back(fmt::format("{} put it back in the queue: {}", record.host, record.outcome.reason));
  }
}

}  // namespace

Result<Explanation> explain_request(const queue::Home& home, const Request& request, const std::string& script) {
  const Result<Strings> options = resource_options(request);
  if (!options && options.error().kind != ErrorKind::kCanNeverRun) return Failure(options.error());
  if (!options)
    return Explanation{
        .verdict = Verdict::kCannotRun, .summary = options.error().message, .help = options.error().help};
  Demand demand{.each = {.gpus = request.resources.gpus, .cpus = request.resources.cpus},
                .nodes = request.nodes,
                .time = request.time_limit,
                .is_parallel = std::ranges::count(*options, "-pe") > 0};
  if (const auto queue = std::ranges::find(*options, "-q"); queue != options->end())
    demand.partitions = TRY(expand_host_list(*std::next(queue)));
  demand.any_partition = demand.partitions.empty();
  Explanation answer = TRY(explain_on_cell(home, demand, hosts_in(*options), script));
  if (answer.verdict == Verdict::kCannotRun) return answer;

  // Grid Engine has the last word, since it also knows quotas, access lists and what is free now.
  Strings argv = {"qsub", "-w", "p"};
  append(argv, *options);
  const Result<std::string> trial = ask(argv, script.empty() ? "true\n" : script);
  const bool must_wait = !trial && contains(trial.error().message, "no suitable queues");
  if (answer.verdict == Verdict::kCannotTell) answer.help.clear();
  if (!trial) answer.notes.push_back(trial.error().message);
  if (!trial && !must_wait) {
    answer.verdict = Verdict::kCannotRun;
    answer.summary = "Grid Engine refuses the request, though its hosts would do";
    answer.only_engine_knows_why = true;
    return answer;
  }
  answer.verdict = must_wait ? Verdict::kWaits : Verdict::kCanRun;
  answer.summary = must_wait ? "the request would wait" : "the request can start now";
  return answer;
}

Result<Explanation> explain_waiting(const queue::Home& home, const Record& task) {
  const JobId id = TRY(parse_job_id(task.job));
  const std::vector<formats::sge::ListedJob> jobs = TRY(list_jobs(task.user));
  const auto job = std::ranges::find_if(jobs, [&](const formats::sge::ListedJob& each) {
    return each.entry.id.number == id.number && !each.entry.started &&
           (!id.task || expand(each.entry.tasks).contains(*id.task));
  });
  const std::optional<formats::sge::JobDetails> details = TRY(details_of(id.number));
  if (job == jobs.end() || !details)
    return Explanation{.verdict = Verdict::kRunning, .summary = fmt::format("job {} has just started", task.job)};
  const auto running = std::ranges::count_if(jobs, [&](const formats::sge::ListedJob& each) {
    return each.entry.id.number == id.number && each.entry.started;
  });
  const std::string& reason = job->entry.reason;
  Explanation answer{.verdict = Verdict::kWaits};
  std::string words =
      reason == "Dependency" ? "waits for the jobs that it depends on" : "is held; `berth release` lets it start";
  if (reason == "Error") {
    answer = {.verdict = Verdict::kCannotRun,
              .notes = details->errors,
              .help = fmt::format("once that is mended, `qmod -cj {}` lets it try again", id.number)};
    words = "is in the error state";
  } else if (reason == "Resources" && details->throttle > 0 && std::cmp_greater_equal(running, details->throttle)) {
    words = fmt::format("waits because {} of its tasks are running, the most that its --array allows", running);
  } else if (reason == "Resources") {
    const std::string hosts = job->requests.contains("hostname") ? job->requests.at("hostname") : "";
    answer = explain_on_cell(home, demand_of(*job, TRY(gpu_resource())), hosts, "").value_or(Explanation());
    words = answer.verdict == Verdict::kCannotRun ? "will never start: " + answer.summary
                                                  : "waits for what it needs to be free";
    if (answer.verdict != Verdict::kCannotRun) answer.verdict = Verdict::kWaits;
    for (const std::string& line : details->scheduler_says) answer.notes.push_back("the scheduler says: " + line);
  }
  answer.summary = fmt::format("job {} {}", task.job, words);
  add_refusals(home, task, answer);
  return answer;
}

}  // namespace berth::engines::sge
