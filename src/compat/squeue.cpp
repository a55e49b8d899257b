#include <algorithm>
#include <ranges>
#include <set>

#include "compat/columns.h"
#include "compat/commands.h"
#include "compat/job_search.h"
#include "compat/jobs.h"
#include "formats/flags.h"
#include "model/wait_reason.h"
#include "sys/environment.h"
#include "sys/host.h"

namespace berth::compat {
namespace {

std::string limit_text(std::optional<Seconds> limit) { return limit ? format_duration(*limit) : "UNLIMITED"; }
std::string or_none(const std::string& text) { return text.empty() ? "N/A" : text; }

std::string node_or_reason(const ListedJob& job) {
  const bool shows_reason = job.state() == JobState::kPending || job.reason() != "None";
  return shows_reason ? fmt::format("({})", job.reason()) : job.node();
}

std::string gres_if(bool applies, const ListedJob& job) {
  return applies && !job.gres().empty() ? "gres:" + job.gres() : "N/A";
}

const std::vector<Field<ListedJob>>& queue_fields() {
  using J = const ListedJob&;
  using S = std::string;
  static const std::vector<Field<ListedJob>> fields = {
      {{'i', "jobarrayid", "JOBID"}, [](J job) { return job.id(); }},
      {{'A', "jobid", "JOBID"}, [](J job) { return job.number(); }},
      {{'F', "arrayjobid", "ARRAY_JOB_ID"}, [](J job) { return std::to_string(job.view.id.number); }},
      {{'K', "arraytaskid", "ARRAY_TASK_ID"}, [](J job) { return or_none(job.task()); }},
      {{'j', "name", "NAME"}, [](J job) { return job.record().name; }},
      {{'u', "username", "USER"}, [](J job) { return job.record().user; }},
      {{'U', "userid", "UID"}, [](J job) { return std::to_string(job.view.uid); }},
      {{'G', "groupid", "GROUP"}, [](J job) { return std::to_string(job.view.gid); }},
      {{'P', "partition", "PARTITION"}, [](J job) { return job.partition(); }},
      {{'a', "account", "ACCOUNT"}, [](J job) { return or_null(job.labels.account); }},
      {{'q', "qos", "QOS"}, [](J job) { return or_null(job.labels.qos); }},
      {{'k', "comment", "COMMENT"}, [](J job) { return or_null(job.labels.comment); }},
      {{'w', "wckey", "WCKEY"}, [](J job) { return or_null(job.labels.wckey); }},
      {{'f', "feature", "FEATURES"}, [](J job) { return or_null(job.labels.features); }},
      {{'T', "state", "STATE"}, [](J job) { return S(job.state_name()); }},
      {{'t', "statecompact", "ST"}, [](J job) { return S(job.state_code()); }},
      {{'r', "reason", "REASON"}, [](J job) { return job.reason(); }},
      {{'R', "reasonlist", "NODELIST(REASON)"}, node_or_reason},
      {{'N', "nodelist", "NODELIST"}, [](J job) { return job.node(); }},
      {{'B', "batchhost", "EXEC_HOST"}, [](J job) { return job.node().empty() ? "n/a" : job.node(); }},
      {{'Y', "schednodes", "SCHEDNODES"}, [](J) { return S("(null)"); }},
      {{'D', "numnodes", "NODES"}, [](J) { return S("1"); }},
      {{'C', "numcpus", "CPUS"}, [](J job) { return std::to_string(job.cpus()); }},
      {{'c', "mincpus", "MIN_CPUS"}, [](J job) { return std::to_string(std::max(1U, job.labels.cpus_per_task)); }},
      {{0, "cpus-per-task", "CPUS_PER_TASK"},
       [](J job) { return std::to_string(std::max(1U, job.labels.cpus_per_task)); }},
      {{0, "numtasks", "TASKS"}, [](J job) { return std::to_string(job.labels.tasks); }},
      {{'m', "minmemory", "MIN_MEMORY"},
       [](J job) {
         return size_text(job.labels.memory_per_cpu > 0 ? job.labels.memory_per_cpu : job.view.resources.memory);
       }},
      {{'b', "tres-per-node gres", "TRES_PER_NODE"}, [](J job) { return gres_if(job.labels.gpus_are_per_node, job); }},
      {{0, "tres-per-job", "TRES_PER_JOB"}, [](J job) { return gres_if(!job.labels.gpus_are_per_node, job); }},
      {{0, "tres-alloc tres", "TRES_ALLOC"}, [](J job) { return job.tres(); }},
      {{0, "gpuuuids", "GPU_UUIDS"}, [](J job) { return or_none(job.uuids()); }},
      {{'M', "timeused", "TIME"}, [](J job) { return format_duration(job.elapsed()); }},
      {{'l', "timelimit", "TIME_LIMIT"}, [](J job) { return limit_text(job.view.time_limit); }},
      {{'L', "timeleft", "TIME_LEFT"},
       [](J job) {
         return job.view.time_limit ? format_duration(std::max(Seconds(0), *job.view.time_limit - job.elapsed()))
                                    : "UNLIMITED";
       }},
      {{'V', "submittime", "SUBMIT_TIME"}, [](J job) { return time_text(job.record().submitted, "N/A"); }},
      {{'S', "starttime", "START_TIME"}, [](J job) { return time_text(job.start(), "N/A"); }},
      {{'e', "endtime", "END_TIME"}, [](J job) { return time_text(job.end(), job.record().started ? "NONE" : "N/A"); }},
      {{'E', "dependency", "DEPENDENCY"}, [](J job) { return job.dependency(); }},
      {{'o', "command", "COMMAND"}, [](J job) { return or_null(job.labels.command); }},
      {{'Z', "workdir", "WORK_DIR"}, [](J job) { return job.labels.folder; }},
      {{0, "stdout", "STDOUT"}, [](J job) { return job.file(job.labels.streams.output); }},
      {{0, "restartcnt", "RESTART_COUNT"}, [](J job) { return std::to_string(job.record().attempt); }},
      {{0, "exit_code", "EXIT_CODE"}, [](J job) { return job.exit_code(); }},
      {{0, "cluster", "CLUSTER"}, [](J) { return S(kCluster); }},
  };
  return fields;
}

// Jobs are listed by state, and those that are held follow the others that wait.
using Section = std::pair<JobState, bool>;
Section section_of(const ListedJob& job) { return {job.state(), job.view.reason == to_string(WaitReason::kHeld)}; }

Result<> sort_jobs(const Strings& keys, std::vector<ListedJob>& jobs) {
  std::ranges::stable_sort(jobs, {}, section_of);
  for (const std::string& key : std::views::reverse(keys)) {
    const auto field =
        std::ranges::find(queue_fields(), key.back(), [](const Field<ListedJob>& each) { return each.name.letter; });
    if (field == queue_fields().end()) return fail("the field {} to sort by is not supported", quote(key));
    // Of numbers, ids and durations, the longer is the greater.
    const auto order = [&](const ListedJob& job) {
      const std::string text = field->value(job);
      return std::pair(is_digits(text.substr(0, 1)) ? cut(text, '_').first.size() : 0, text);
    };
    std::ranges::stable_sort(jobs, [&](const ListedJob& a, const ListedJob& b) {
      return key.starts_with('-') ? order(b) < order(a) : order(a) < order(b);
    });
  }
  return {};
}

// The rows of one listing. If they are few, or must be sorted, they are read once and kept. Otherwise the queue is read
// again for each section, so that it takes little memory at any length.
class QueueRows {
 public:
  QueueRows(queue::Client& client, JobSearch search, const Arguments& given)
      : client_(client), search_(std::move(search)), given_(given) {}

  Result<> read() {
    constexpr std::size_t kMostKept = 5000;
    const Strings keys = listed(given_, "sort");
    const auto keep = [&](const ListedJob& job) { kept_.push_back(job); };
    TRY(find([&](const ListedJob& job) {
      sections_.insert(section_of(job));
      if (!keys.empty()) return each_row_of(job, keep);
      has_kept_all_ = has_kept_all_ && kept_.size() < kMostKept;
      if (has_kept_all_) keep(job);
    }));
    return sort_jobs(keys, kept_);
  }

  Result<> each(const JobVisitor& visit) {
    if (has_kept_all_) {
      for (const ListedJob& job : kept_) each_row_of(job, visit);
      return {};
    }
    // A job that starts between two readings belongs to a later section, which must not be left out.
    sections_.emplace(JobState::kRunning, false);
    for (const Section& section : sections_) {
      TRY(find([&](const ListedJob& job) {
        if (section_of(job) == section) each_row_of(job, visit);
      }));
    }
    return {};
  }

  [[nodiscard]] bool is_empty() const { return sections_.empty(); }

 private:
  Result<> find(const JobVisitor& visit) {
    return find_jobs(client_, search_, [&](const ListedJob& job) {
      if (!has_ended(job.state()) || given_.has("states")) visit(job);
    });
  }

  void each_row_of(const ListedJob& job, const JobVisitor& visit) const {
    if (given_.has("array")) return each_task(job, visit);
    visit(job);
  }

  queue::Client& client_;
  JobSearch search_;
  const Arguments& given_;
  std::vector<ListedJob> kept_;
  bool has_kept_all_ = true;
  std::set<Section> sections_;
};

// Slurm still knows a job for a while after its end.
Result<bool> is_known(queue::Client& client, const JobId& id) {
  bool has_found_any = false;
  TRY(find_jobs(client, {.ids = {id}, .ended_since = sys::now() - kMinJobAge},
                [&](const ListedJob& /*job*/) { has_found_any = true; }));
  return has_found_any;
}

std::string usual_format(const Arguments& given) {
  if (given.has("start")) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  if (given.has("long")) return "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
  const std::string own = sys::variable("SQUEUE_FORMAT");
  return own.empty() ? "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R" : own;
}

}  // namespace

Result<int> squeue(Strings words) {
  static const Options table = formats::options_from(
      "account/A= all/a array/r clusters/M= format/o= Format/O= jobs/j= local long/l me name/n= noconvert nodelist/w= "
      "noheader/h only-job-state partition/p= qos/q= sort/S= start states/t= user/u= users= steps/s iterate/i= json "
      "yaml");
  Arguments given = TRY(parse_arguments(table, std::move(words), Operands::kAnywhere));
  for (const GivenOption& option : given.options) {
    if (is_among(option.name, "steps iterate json yaml")) return unsupported(option.name);
  }
  if (!given.operands.empty()) return fail("Unrecognized option: {}", given.operands[0]);
  if (given.has("start") && !given.has("states")) given.options.push_back({.name = "states", .value = "PD"});
  JobSearch search;
  search.ids = TRY(job_ids_in(listed(given, "jobs")));
  if (given.has("states")) search.ended_since = sys::now() - kMinJobAge;
  search.filter = TRY(JobFilter::of(given));
  queue::Client client(TRY(queue::Home::locate()));
  QueueRows rows(client, search, given);
  TRY(rows.read());
  if (rows.is_empty() && search.ids.size() == 1 && !TRY(is_known(client, search.ids.front()))) return unknown_job();
  const std::string format = given.last("Format").value_or(given.last("format").value_or(usual_format(given)));
  sys::BufferedOutput output;
  if (given.has("long") && !given.has("noheader")) output.write(date_line());
  TRY(print_rows<ListedJob>([&](const JobVisitor& visit) { return rows.each(visit); }, queue_fields(), format,
                            given.has("Format"), !given.has("noheader"), output));
  TRY(output.finish());
  return 0;
}

}  // namespace berth::compat
