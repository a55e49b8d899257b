#include "engines/sge/reports.h"

#include <pwd.h>

#include <algorithm>

#include "engines/cluster_engine.h"
#include "engines/sge/accounting.h"
#include "engines/sge/cell_place.h"
#include "engines/sge/options.h"
#include "engines/sge/qconf.h"
#include "formats/sge/load_values.h"
#include "model/record_join.h"
#include "sys/files.h"

namespace berth::engines::sge {
namespace {

using formats::sge::ListedJob;

// The sensors' word is some seconds old, and history's is newer where this host has it.
std::vector<GpuStatus> cards_with_holders(const queue::Home& home, const std::vector<formats::sge::ListedHost>& hosts,
                                          const std::vector<ListedJob>& jobs) {
  std::map<std::string, std::string> user_of_job;
  for (const ListedJob& job : jobs) {
    if (job.entry.started) user_of_job[to_string(job.entry.id)] = job.entry.user;
  }
  std::map<std::string, const Record*> holder_of_card;
  const std::vector<Record> running = records_of_cell(home, {.states = {JobState::kRunning}});
  for (const Record& record : running) {
    if (!user_of_job.contains(record.job)) continue;
    for (const Gpu& card : record.gpus) holder_of_card[card.uuid] = &record;
  }
  std::vector<GpuStatus> cards;
  for (const formats::sge::ListedHost& host : hosts) append(cards, formats::sge::cards_in(host));
  for (GpuStatus& status : cards) {
    if (holder_of_card.contains(status.gpu.uuid)) status.job = holder_of_card[status.gpu.uuid]->job;
    if (!user_of_job.contains(status.job)) status.job.clear();
    if (!status.job.empty()) status.user = user_of_job[status.job];
  }
  return cards;
}

// A name with wildcards is no environment's, and counts as the usual.
bool is_first_task_in(const std::string& environment) {
  return !same_but_for_case(Listing(ask({"qconf", "-sp", environment}).value_or("")).get("job_is_first_task"), "false");
}

// On all hosts together.
std::uint32_t gpus_requested(const ListedJob& job, const GpuResource& resource,
                             std::map<std::string, bool>& first_task_rules) {
  formats::sge::ScopedRequest request = request_of(job, resource);
  if (request.slave > 0) {
    const auto [rule, is_new] = first_task_rules.emplace(job.parallel_environment, true);
    if (is_new) rule->second = is_first_task_in(job.parallel_environment);
    request.job_is_first_task = rule->second;
  }
  return request.cards_on_host(job.slots, true);
}

void add_live_tasks(const JobId& id, const std::vector<ListedJob>& jobs, std::map<JobId, Record>& tasks) {
  const std::string cluster = cluster_name();
  for (const ListedJob& job : jobs) {
    const QueueEntry& entry = job.entry;
    if (entry.id.number != id.number) continue;
    std::vector<JobId> ids;
    for (const std::uint32_t index : expand(entry.tasks)) ids.push_back({.number = id.number, .task = index});
    if (ids.empty()) ids.push_back(entry.id);
    for (const JobId& each : ids)
      tasks[each] = {
          .engine = "sge",
          .cluster = cluster,
          .job = to_string(each),
          .host = job.host,
          .user = entry.user,
          .name = entry.name,
          .outcome = {.state = entry.state,
                      .reason =
                          entry.reason == "Error" ? "is in the error state, and waits until that is cleared" : ""},
          .started = entry.started};
  }
}

std::string replace_all(std::string_view text, const std::vector<std::pair<std::string_view, std::string>>& meanings) {
  std::string result;
  while (!text.empty()) {
    const auto meaning = std::ranges::find_if(meanings, [&](const auto& each) { return text.starts_with(each.first); });
    result += meaning == meanings.end() ? text.substr(0, 1) : meaning->second;
    text.remove_prefix(meaning == meanings.end() ? 1 : meaning->first.size());
  }
  return result;
}

}  // namespace

formats::sge::ScopedRequest request_of(const ListedJob& job, const GpuResource& resource) {
  const auto amount_in = [&](const formats::sge::Values& requests) {
    const auto request = requests.find(resource.name);
    return request == requests.end() ? 0 : formats::sge::thousandths_in(request->second).value_or(0);
  };
  return {.per = resource.is_per_slot ? formats::sge::Per::kSlot : formats::sge::Per::kJob,
          .global = amount_in(job.requests),
          .master = amount_in(job.master_requests),
          .slave = amount_in(job.slave_requests)};
}

std::vector<Record> records_of_cell(const queue::Home& home, const history::Query& query) {
  return records_or_none(home, {"sge", cluster_name()}, query);
}

Result<std::vector<ListedJob>> list_jobs(const std::string& user) {
  return formats::sge::read_job_list(TRY(ask({"qstat", "-xml", "-r", "-s", "prs", "-u", user.empty() ? "*" : user})));
}

Result<std::optional<formats::sge::JobDetails>> details_of(JobNumber job) {
  const Result<std::string> answer = ask({"qstat", "-xml", "-j", std::to_string(job)});
  if (!answer && contains(answer.error().message, "unknown_jobs")) return std::nullopt;
  return answer.and_then(formats::sge::read_job_details);
}

Result<std::vector<formats::sge::ListedHost>> list_hosts() {
  return formats::sge::read_host_list(TRY(ask({"qhost", "-xml", "-q", "-F"})));
}

Result<std::vector<QueueEntry>> list_queue(const queue::Home& home, const std::string& user) {
  const GpuResource resource = TRY(gpu_resource());
  const std::vector<ListedJob> jobs = TRY(list_jobs(user));
  std::map<std::string, std::vector<Gpu>> cards_of_job;
  for (GpuStatus& status : cards_with_holders(home, TRY(list_hosts()), jobs))
    cards_of_job[status.job].push_back(std::move(status.gpu));
  std::vector<QueueEntry> entries;
  std::map<std::string, bool> first_task_rules;
  for (const ListedJob& job : jobs) {
    QueueEntry& entry = entries.emplace_back(job.entry);
    entry.gpu_count = gpus_requested(job, resource, first_task_rules);
    if (const auto model = job.requests.find(formats::sge::kModelValue); model != job.requests.end())
      entry.gpu_type = model->second;
    if (entry.started) entry.gpus = cards_of_job[to_string(entry.id)];
  }
  std::ranges::stable_sort(entries, {}, [](const QueueEntry& entry) { return std::pair(!entry.started, entry.id); });
  return entries;
}

Result<std::vector<GpuStatus>> list_gpus(const queue::Home& home) {
  const std::vector<formats::sge::ListedHost> hosts = TRY(list_hosts());
  return cards_with_holders(home, hosts, TRY(list_jobs("")));
}

Result<std::vector<Record>> tasks_in_cell(const queue::Home& home, const JobId& id,
                                          const formats::sge::JobDetails* details) {
  std::map<JobId, Record> tasks;
  if (details != nullptr) add_live_tasks(id, TRY(list_jobs(details->user)), tasks);
  std::map<JobId, Record> ended;
  const std::optional<Time> since = details == nullptr ? std::nullopt : std::optional(details->submitted);
  if (details == nullptr || !details->tasks.empty() || tasks.empty()) {
    std::vector<Record> rows = TRY(accounted_attempts(id.number, since));
    // A wrapper's record is there sooner, and knows a killed job from a deleted one.
    append(rows, join_nodes(records_of_cell(home, {.job = std::to_string(id.number), .since = since})));
    for (Record& row : rows) {
      const JobId own = parse_job_id(row.job).value_or(JobId());
      if (!is_over(row) || row.outcome.state == JobState::kUnknown) continue;
      if (!ended.contains(own) || row.ended.value_or(row.moment()) + Seconds(15) >= ended[own].ended)
        ended[own] = std::move(row);
    }
  }
  tasks.merge(ended);
  std::vector<Record> covered;
  for (auto& [own, task] : tasks) {
    if (id.covers(own)) covered.push_back(std::move(task));
  }
  return covered;
}

queue::Tail output_file(const Record& task, const formats::sge::JobDetails& details, Stream stream) {
  const bool is_output = stream == Stream::kOutput || details.merges_errors;
  const std::string& given = is_output ? details.output : details.error_output;
  const passwd* const owner = ::getpwnam(task.user.c_str());
  const std::string home = owner == nullptr ? "/" : owner->pw_dir;
  const auto [number, index] = cut(task.job, '_');
  std::string path =
      sys::resolve_path(details.folder.empty() ? home : details.folder,
                        replace_all(given, {{"$JOB_ID", std::string(number)},
                                            {"$TASK_ID", std::string(index.empty() ? "undefined" : index)},
                                            {"$JOB_NAME", task.name},
                                            {"$USER", task.user},
                                            {"$HOME", home},
                                            {"$HOSTNAME", task.host}}));
  if (given.empty() || sys::is_folder(path))
    path = sys::resolve_path(
        path, fmt::format("{}.{}{}{}{}", task.name, is_output ? 'o' : 'e', number, index.empty() ? "" : ".", index));
  // The job's owner chose that path, so root opens it with the owner's rights only.
  return {path, owner == nullptr ? sys::nobody() : sys::Credentials{.uid = owner->pw_uid, .gid = owner->pw_gid}};
}

}  // namespace berth::engines::sge
