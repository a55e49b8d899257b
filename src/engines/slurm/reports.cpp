#include "engines/slurm/reports.h"

#include <map>

#include "check/cluster_of.h"
#include "engines/cluster_engine.h"
#include "engines/slurm/accounting.h"
#include "engines/slurm/commands.h"
#include "engines/slurm/holders.h"
#include "engines/slurm/node.h"
#include "engines/slurm/running_config.h"
#include "formats/file_pattern.h"
#include "formats/slurm/gres.h"
#include "formats/slurm/listing.h"
#include "model/record_join.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::engines::slurm {
namespace {

void read_gpu_request(const std::string& on_node, const std::string& of_job, const std::string& nodes,
                      QueueEntry& entry) {
  const std::vector<Gres> list = resources_in(on_node == "N/A" ? of_job : on_node);
  const std::uint32_t parts =
      on_node == "N/A" ? std::max(1U, to_number<std::uint32_t>(cut(nodes, '-').first).value_or(1)) : 1;
  entry.gpu_count = static_cast<std::uint32_t>((count_gres(list, "gpu") + parts - 1) / parts);
  if (const auto gpus = std::ranges::find(list, "gpu", &Gres::name); gpus != list.end()) entry.gpu_type = gpus->type;
}

using Place = std::pair<std::string, std::uint32_t>;

void identify(const queue::Home& home, std::map<Place, GpuStatus>& cards) {
  constexpr std::size_t kRecent = 20'000;
  const auto learn = [&](const Gpu& known) {
    const auto place = cards.find({known.host, known.slurm_index.value_or(UINT32_MAX)});
    if (place == cards.end() || known.uuid.empty()) return;
    const GpuHealth health = place->second.gpu.health;
    place->second.gpu = known;
    place->second.gpu.health = health;
  };
  for (const Record& record : records_or_none(home, {"slurm", cluster_name()}, {.latest = kRecent}))
    std::ranges::for_each(record.gpus, learn);
  const std::string host = sys::host_name();
  if (!cards.contains({host, 0})) return;
  const NodeFacts facts = facts_of_node(host, Seconds(10));
  // slurmd may number the cards by an older gres.conf.
  if (facts.stale_file.empty()) std::ranges::for_each(facts.indexed.cards, learn);
}

// The fields are whether it is a batch job, its host, its folder, and the patterns of its output and its errors.
Result<std::string> listed_output_file(const Record& job, Stream stream, const Strings& fields) {
  if (fields[0] == "0")
    return fail("job {} ran attached, so its output went to that command and was not kept", job.job);
  const std::string& folder = fields[2];
  const auto is_given = [&](const std::string& pattern) {
    // Slurm 22.05 lists the default with the task's own number, even for an array.
    return !pattern.empty() && !is_among(pattern, "N/A (null)") &&
           pattern != fmt::format("{}/slurm-{}.out", folder, job.own_number());
  };
  std::string pattern = contains(job.job, "_") ? "slurm-%A_%a.out" : "slurm-%j.out";
  if (is_given(fields[3])) pattern = fields[3];
  if (stream != Stream::kOutput && is_given(fields[4])) pattern = fields[4];
  const formats::PatternValues values{.job = parse_job_id(job.job).value_or(JobId()),
                                      .name = job.name,
                                      .user = job.user,
                                      .host = fields[1],
                                      .own_number = to_number<JobNumber>(job.raw_job).value_or(0)};
  return sys::resolve_path(folder, formats::expand_file_pattern(pattern, values));
}

}  // namespace

Result<std::vector<QueueEntry>> list_queue(const queue::Home& home, const std::string& user) {
  Strings options = {"--sort=V,i"};
  if (!user.empty()) options.push_back("--user=" + user);
  const std::vector<Strings> rows =
      TRY(ask_squeue("JobID JobArrayID State Reason UserName tres-per-node tres-per-job NumNodes "
                     "SubmitTime StartTime TimeLimit Cluster Name",
                     options));
  std::vector<QueueEntry> entries;
  if (rows.empty()) return entries;
  std::map<std::string, Record> recorded;
  for (Record& record : join_nodes(records_or_none(home, {"slurm", rows[0][11]}, {.states = {JobState::kRunning}})))
    recorded[record.own_number()] = std::move(record);
  for (const Strings& row : rows) {
    const auto [number, tasks] = cut(row[1], '_');
    if (!is_digits(row[0])) continue;
    QueueEntry& entry = entries.emplace_back(
        QueueEntry{.id = parse_job_id(row[1]).value_or(
                       JobId{.number = to_number<JobNumber>(tasks.empty() ? row[0] : number).value_or(0)}),
                   .user = row[4],
                   .name = row.back(),
                   .state = state_in(row[2]),
                   .submitted = time_in(row[8]).value_or(Time()),
                   .time_limit = parse_time_limit(row[10]).value_or(std::nullopt)});
    if (tasks.starts_with('[')) entry.tasks = parse_array(cut(tasks.substr(1), ']').first).value_or(Array()).ranges;
    read_gpu_request(row[5], row[6], row[7], entry);
    if (entry.state == JobState::kPending) {
      entry.reason = row[3];
    } else {
      entry.started = time_in(row[9]);
      entry.gpus = recorded[row[0]].gpus;
      // --gpus-per-task is in neither field.
      if (entry.gpu_count == 0 && !entry.gpus.empty())
        entry.gpu_count = static_cast<std::uint32_t>(std::ranges::count(entry.gpus, entry.gpus[0].host, &Gpu::host));
    }
  }
  std::ranges::stable_partition(entries, [](const QueueEntry& entry) { return entry.state != JobState::kPending; });
  return entries;
}

Result<std::vector<GpuStatus>> list_gpus(const queue::Home& home) {
  const formats::Source listing =
      TRY(formats::decode_source("scontrol show node", TRY(ask({"scontrol", "--all", "show", "node"}))));
  std::map<Place, GpuStatus> cards;
  for (const formats::Entry& node : formats::slurm::read_listing(listing)) {
    std::uint32_t index = 0;
    const GpuHealth health = check::trouble_of(node).empty() ? GpuHealth::kOk : GpuHealth::kNodeDown;
    for (const Gres& gres : formats::slurm::parse_gres(node.value("Gres")).value_or(std::vector<Gres>())) {
      for (std::uint64_t i = 0; gres.name == "gpu" && i < std::min<std::uint64_t>(gres.count, 1024); ++i, ++index)
        cards[{node.head().value, index}].gpu = {
            .model = gres.type, .health = health, .host = node.head().value, .slurm_index = index};
    }
  }
  for (const Holding& holding : TRY(list_holdings())) {
    if (const auto card = cards.find({holding.node, holding.index}); card != cards.end())
      std::tie(card->second.job, card->second.user) = std::tie(holding.job, holding.user);
  }
  identify(home, cards);
  std::vector<GpuStatus> all;
  all.reserve(cards.size());
  for (auto& [place, status] : cards) all.push_back(std::move(status));
  return all;
}

Result<std::vector<Record>> tasks_of(const JobId& id) {
  std::map<std::string, Record> latest;
  std::vector<Record> live = TRY(jobs_in_controller("--jobs=" + to_string(id)));
  // The controller forgets an array's tasks one by one.
  const bool may_lack_some = live.empty() || (!id.task && std::ranges::all_of(live, [](const Record& each) {
                               return contains(each.job, "_") && has_ended(each.outcome.state);
                             }));
  for (Record& each : may_lack_some ? jobs_in_accounting({to_string(id)}) : std::vector<Record>())
    latest[each.job] = std::move(each);
  for (Record& each : live) latest[each.job] = std::move(each);
  if (latest.empty())
    return fail("Slurm knows no job {}", to_string(id))
        .help(id.task
                  ? "it keeps nothing of a task that is cancelled while it waits; for one that ran, try `berth history`"
                  : "without slurmdbd it forgets a job minutes after its end; try `berth history`");
  std::vector<Record> tasks;
  tasks.reserve(latest.size());
  for (auto& [name, record] : latest) tasks.push_back(std::move(record));
  return tasks;
}

sys::Credentials credentials_of(const Record& job) {
  sys::Credentials nobody = sys::nobody();
  const std::vector<Strings> rows =
      ask_squeue("UserId GroupId", {"--states=all", "--jobs=" + job.job}).value_or(std::vector<Strings>());
  for (const Strings& row : rows.empty() ? ask_sacct("UID GID", job.job).value_or(rows) : rows)
    return {.uid = to_number<uid_t>(trim(row[0])).value_or(nobody.uid),
            .gid = to_number<gid_t>(trim(row[1])).value_or(nobody.gid)};
  return nobody;
}

Result<std::string> output_file_of(const Record& job, Stream stream) {
  // In what scontrol shows, a job's name, comment or command line can pass for these fields.
  const std::vector<Strings> listed =
      ask_squeue("BatchFlag BatchHost WorkDir StdOut StdErr JobID", {"--states=all", "--jobs=" + job.job})
          .value_or(std::vector<Strings>());
  // Asked about a heterogeneous job's first part, squeue may list them all.
  for (const Strings& fields : listed) {
    if (listed.size() == 1 || fields.back() == job.own_number()) return listed_output_file(job, stream, fields);
  }
  const std::vector<Strings> rows = TRY(ask_sacct("WorkDir", job.job));
  std::string usual = fmt::format("{}/slurm-{}.out", rows.empty() ? "." : rows[0][0], job.job);
  if (sys::exists(usual)) return usual;
  return fail("Slurm has forgotten where the output of job {} went, and it is not in {}", job.job, usual);
}

}  // namespace berth::engines::slurm
