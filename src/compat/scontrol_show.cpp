#include "compat/scontrol_show.h"

#include <grp.h>

#include "compat/commands.h"
#include "sys/host.h"

namespace berth::compat {
namespace {

std::string first_line(const ListedJob& job) {
  std::string line = "JobId=" + job.number();
  if (!job.task().empty()) line += fmt::format(" ArrayJobId={} ArrayTaskId={}", job.view.id.number, job.task());
  if (job.view.throttle > 0) line += fmt::format(" ArrayTaskThrottle={}", job.view.throttle);
  return line + " JobName=" + job.record().name;
}

// Slurm forgets these when the job ends.
Strings card_lines(const ListedJob& job) {
  Indices indices;
  for (const Gpu& card : job.record().gpus) indices.insert(card.index.value_or(0));
  Strings runs;
  for (auto at = indices.begin(); at != indices.end(); ++at) {
    const std::uint32_t first = *at;
    while (indices.contains(*at + 1)) ++at;
    runs.push_back(first == *at ? std::to_string(first) : fmt::format("{}-{}", first, *at));
  }
  if (indices.empty()) return {};
  return {"JOB_GRES=" + job.gres(),
          fmt::format("  Nodes={} CPU_IDs=N/A Mem={} GRES={}(IDX:{})", job.node(), job.view.resources.memory / kMiB,
                      job.gres(), join(runs, ",")),
          "GpuUUIDs=" + job.uuids()};
}

std::string total_tres(const Node& node) {
  return fmt::format("cpu={0},mem={1},billing={0}{2}", node.cpus, size_text(node.memory / kMiB * kMiB),
                     node.gpus > 0 ? fmt::format(",gres/gpu={}", node.gpus) : "");
}

}  // namespace

Strings job_lines(const ListedJob& job, bool with_details) {
  const JobView& view = job.view;
  const requests::Labels& labels = job.labels;
  const group* const own_group = ::getgrgid(view.gid);
  Strings lines = {first_line(job),
                   fmt::format("UserId={}({}) GroupId={}({})", job.record().user, view.uid,
                               own_group == nullptr ? "(null)" : own_group->gr_name, view.gid),
                   fmt::format("Account={} QOS={}", or_null(labels.account), or_null(labels.qos)),
                   fmt::format("JobState={} Reason={} Dependency={}", job.state_name(), job.reason(), job.dependency()),
                   fmt::format("Requeue={:d} Restarts={} BatchFlag={:d} Reboot=0 ExitCode={}", view.may_requeue,
                               job.record().attempt, labels.is_batch, job.exit_code()),
                   fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", clock_text(job.elapsed()),
                               view.time_limit ? clock_text(*view.time_limit) : "UNLIMITED"),
                   "SubmitTime=" + time_text(job.record().submitted, "Unknown"),
                   fmt::format("StartTime={} EndTime={} Deadline=N/A", time_text(job.start(), "Unknown"),
                               time_text(job.end(), "Unknown")),
                   "Partition=" + job.partition(),
                   "NodeList=" + job.node()};
  if (job.record().started) lines.push_back("BatchHost=" + job.node());
  lines.push_back(fmt::format("NumNodes=1 NumCPUs={} NumTasks={} CPUs/Task={}", job.cpus(), labels.tasks,
                              std::max(1U, labels.cpus_per_task)));
  lines.push_back("TRES=" + job.tres());
  if (with_details) append(lines, card_lines(job));
  lines.push_back(labels.memory_per_cpu > 0 ? "MinMemoryCPU=" + size_text(labels.memory_per_cpu)
                                            : "MinMemoryNode=" + size_text(view.resources.memory));
  append(lines, {"Features=" + or_null(labels.features), "Command=" + or_null(labels.command),
                 "WorkDir=" + or_null(labels.folder)});
  if (!labels.comment.empty()) lines.push_back("Comment=" + labels.comment);
  const Streams& streams = labels.streams;
  if (labels.is_batch)
    append(lines, {"StdErr=" + job.file(streams.error.empty() ? streams.output : streams.error),
                   "StdIn=" + job.file(streams.input.empty() ? "/dev/null" : streams.input),
                   "StdOut=" + job.file(streams.output)});
  if (!job.gres().empty())
    lines.push_back(fmt::format("TresPer{}=gres:{}", labels.gpus_are_per_node ? "Node" : "Job", job.gres()));
  return lines;
}

Strings node_lines(const Node& node, bool with_details) {
  std::string state = node.state();
  for (char& c : state) c = static_cast<char>(c - 'a' + 'A');
  Strings lines = {"NodeName=" + node.name,
                   fmt::format("CPUAlloc={0} CPUEfctv={1} CPUTot={1}", node.used_cpus, node.cpus),
                   "AvailableFeatures=(null)", "ActiveFeatures=(null)", "Gres=" + node.gres()};
  if (with_details) append(lines, {"GresDrain=N/A", fmt::format("GresUsed=gpu:{}", node.used_gpus)});
  Strings used;
  if (node.used_cpus > 0) used.push_back(fmt::format("cpu={}", node.used_cpus));
  if (node.used_memory > 0) used.push_back("mem=" + size_text(node.used_memory));
  if (node.used_gpus > 0) used.push_back(fmt::format("gres/gpu={}", node.used_gpus));
  append(lines,
         {fmt::format("NodeAddr={0} NodeHostName={0} Version={1}", node.name, kRelease),
          fmt::format("RealMemory={} AllocMem={}", node.memory / kMiB, node.used_memory / kMiB), "State=" + state,
          "Partitions=" + node.partition, "CfgTRES=" + total_tres(node), "AllocTRES=" + join(used, ",")});
  return lines;
}

Strings partition_lines(const Node& node) {
  return {"PartitionName=" + node.partition,
          "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL",
          fmt::format("AllocNodes=ALL Default={} QoS=N/A", node.partition == kPartition ? "YES" : "NO"),
          "DefaultTime=NONE",
          "MaxNodes=1 MaxTime=UNLIMITED MinNodes=0 MaxCPUsPerNode=UNLIMITED",
          "Nodes=" + node.name,
          fmt::format("State=UP TotalCPUs={} TotalNodes=1", node.cpus),
          "DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED",
          "TRES=" + total_tres(node)};
}

std::string configuration_text(Seconds kill_wait) {
  const std::vector<std::pair<std::string_view, std::string>> settings = {
      {"AccountingStorageEnforce", "none"},
      {"AccountingStorageType", "accounting_storage/slurmdbd"},
      {"ClusterName", std::string(kCluster)},
      {"GresTypes", "gpu"},
      {"JobRequeue", "1"},
      {"KillWait", fmt::format("{} sec", kill_wait.count())},
      {"MaxArraySize", std::to_string(kMostArrayTasks + 1)},
      {"MinJobAge", fmt::format("{} sec", kMinJobAge.count())},
      {"SelectType", "select/cons_tres"},
      {"SLURM_VERSION", std::string(kRelease)}};
  std::string text = fmt::format("Configuration data as of {}\n", time_text(sys::now(), ""));
  for (const auto& [key, value] : settings) text += fmt::format("{:23} = {}\n", key, value);
  return text;
}

}  // namespace berth::compat
