#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "compat/commands.h"
#include "compat/job_search.h"
#include "compat/jobs.h"
#include "compat/ruled_table.h"
#include "formats/flags.h"
#include "formats/slurm/values.h"
#include "lifecycle/ending.h"
#include "sys/buffered_output.h"
#include "sys/environment.h"
#include "sys/host.h"
#include "sys/users.h"

namespace berth::compat {
namespace {

struct Account {
  std::string_view name;
  int width;  // Below 0 for one that is to the left.
  std::string (*value)(const ListedJob&);
  bool is_jobs_own = false;  // Empty in the rows of the script and the steps.
};

std::string accounted_state(const ListedJob& job) {
  const std::optional<std::string> canceller = lifecycle::canceller_in(job.record().outcome);
  if (canceller && !job.is_script_row) {
    if (const passwd* const user = ::getpwnam(canceller->c_str())) return fmt::format("CANCELLED by {}", user->pw_uid);
  }
  return std::string(job.state_name());
}

std::string accounted_tres(const ListedJob& job) {
  const std::string all = job.tres();
  std::vector<std::string_view> parts = split(all, ',');
  std::ranges::sort(parts);
  return join({parts.begin(), parts.end()}, ",");
}

const std::vector<Account>& account_fields() {
  using J = const ListedJob&;
  using S = std::string;
  const auto cpus = [](J job) { return std::to_string(job.cpus()); };
  const auto one = [](J) { return S("1"); };
  // What is not measured is empty, as it is on a Slurm that gathers no usage.
  const auto unmeasured = [](J) { return S(); };
  static const std::vector<Account> fields = {
      {"Account", 10, [](J job) { return job.labels.account; }},
      {"AllocCPUS", 10, cpus},
      {"AllocNodes", 10, one},
      {"AllocTRES", 10, [](J job) { return job.record().started ? accounted_tres(job) : ""; }},
      {"AveCPU", 10, unmeasured},
      {"AveRSS", 10, unmeasured},
      {"Cluster", 10, [](J) { return S(kCluster); }},
      {"Comment", 14, [](J job) { return job.labels.comment; }, true},
      {"CPUTime", 10, [](J job) { return clock_text(job.elapsed() * job.cpus()); }},
      {"CPUTimeRAW", 10, [](J job) { return std::to_string(job.elapsed().count() * job.cpus()); }},
      {"DerivedExitCode", 15, [](J job) { return job.exit_code(); }, true},
      {"Elapsed", 10, [](J job) { return clock_text(job.elapsed()); }},
      {"ElapsedRaw", 10, [](J job) { return std::to_string(job.elapsed().count()); }},
      {"End", 19, [](J job) { return time_text(job.record().ended, "Unknown"); }},
      {"ExitCode", 8, [](J job) { return job.exit_code(); }},
      {"GID", 6, [](J job) { return std::to_string(job.view.gid); }, true},
      {"GpuUUIDs", 40, [](J job) { return job.uuids(); }},
      {"JobID", -12, [](J job) { return job.id(); }},
      {"JobIDRaw", -12, [](J job) { return job.number(); }},
      {"JobName", 10, [](J job) { return job.is_script_row ? "batch" : job.record().name; }},
      {"MaxRSS", 10, unmeasured},
      {"MaxVMSize", 10, unmeasured},
      {"NCPUS", 10, cpus},
      {"NNodes", 8, one},
      {"NodeList", 15, [](J job) { return job.node().empty() ? "None assigned" : job.node(); }},
      {"NTasks", 8, [](J job) { return S(job.is_script_row ? "1" : ""); }},
      {"Partition", 10, [](J job) { return job.partition(); }, true},
      {"QOS", 10, [](J job) { return job.labels.qos; }, true},
      {"Reason", 22, [](J job) { return job.view.reason.empty() ? "None" : job.view.reason; }, true},
      {"ReqCPUS", 8, cpus},
      {"ReqMem", 10, [](J job) { return size_text(job.view.resources.memory); }, true},
      {"ReqTRES", 10, accounted_tres, true},
      {"Restarts", 8, [](J job) { return std::to_string(job.record().attempt); }, true},
      {"Start", 19, [](J job) { return time_text(job.record().started, job.record().ended ? "None" : "Unknown"); }},
      {"State", 10, accounted_state},
      {"Submit", 19,
       [](J job) {
         return time_text(job.suffix().empty() ? job.record().submitted : job.record().started, "Unknown");
       }},
      {"Timelimit", 10, [](J job) { return job.view.time_limit ? clock_text(*job.view.time_limit) : "UNLIMITED"; },
       true},
      {"TotalCPU", 10, unmeasured},
      {"UID", 6, [](J job) { return std::to_string(job.view.uid); }, true},
      {"User", 9, [](J job) { return job.record().user; }, true},
      {"WCKey", 10, [](J job) { return job.labels.wckey; }, true},
      {"WorkDir", 20, [](J job) { return job.labels.folder; }, true},
  };
  return fields;
}

struct Columns {
  std::vector<const Account*> fields;
  std::vector<RuledColumn> layout;
};

Result<Columns> columns_for(const Arguments& given) {
  Strings names = listed(given, "format fields");
  const std::string own = sys::variable("SACCT_FORMAT");
  const std::string_view usual =
      given.has("brief") ? "JobID,State,ExitCode" : "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
  if (names.empty()) {
    const std::vector<std::string_view> items = split(own.empty() || given.has("brief") ? usual : own, ',');
    names = {items.begin(), items.end()};
  }
  std::vector<RuledColumn> known;
  for (const Account& field : account_fields()) known.push_back({.name = field.name, .width = field.width});
  Columns columns;
  for (const std::string& item : names) {
    const auto [position, column] = TRY(find_column(item, known));
    columns.fields.push_back(&account_fields()[position]);
    columns.layout.push_back(column);
  }
  return columns;
}

std::string account_line(const ListedJob& job, const Columns& columns, const Arguments& given) {
  Strings cells;
  for (const Account* const field : columns.fields)
    cells.push_back(!job.suffix().empty() && field->is_jobs_own ? "" : field->value(job));
  return table_line(cells, columns.layout, given);
}

// The job's own row, and then those of its script and its steps.
std::vector<ListedJob> rows_of(const ListedJob& job) {
  std::vector<ListedJob> rows = {job};
  ListedJob part = job;
  part.view.record.steps = {};
  if (job.labels.is_batch && job.record().started) rows.emplace_back(part).is_script_row = true;
  for (const JobStep& step : job.record().steps_to_show()) {
    part.step = step.number;
    part.view.record = job.record().of_step(step);
    part.view.resources.gpus = static_cast<std::uint32_t>(part.record().gpus.size());
    rows.push_back(part);
  }
  return rows;
}

// A job that is named only with a step's number shows only that step.
bool is_asked_for(const ListedJob& row, const Strings& named) {
  const std::string id = row.id();
  const auto names_job = [&](const std::string& each) { return cut(each, '.').first == cut(id, '.').first; };
  return std::ranges::none_of(named, names_job) || std::ranges::any_of(named, [&](const std::string& each) {
           return names_job(each) && (!parse_step_id(each) || each == id);
         });
}

// "now-2days", "midnight", "16:00", or a date.
Result<Time> moment_in(const std::string& text) {
  const Time now = sys::now();
  const std::string plain = lower(text);
  if (plain.starts_with("now-"))
    return formats::slurm::parse_begin("now+" + plain.substr(4), now).map([&](Time later) {
      return now - (later - now);
    });
  if (plain.find(':') == 2) return parse_moment(fmt::format("{}T{}", format_local(now).substr(0, 10), text), now);
  return parse_moment(plain == "midnight" ? "today" : text, now);
}

}  // namespace

Result<int> sacct(Strings words) {
  static const Options table = formats::options_from(
      "accounts/A= allclusters/L allocations/X allusers/a array brief/b clusters/M= delimiter= duplicates/D "
      "endtime/E= fields= format/o= helpformat/e jobs/j= local long/l name= noconvert nodelist/N= noheader/n "
      "parsable/p parsable2/P partition/r= qos/q= starttime/S= state/s= truncate/T uid= units= user/u= json yaml "
      "batch-script/B");
  Arguments given = TRY(parse_arguments(table, std::move(words), Operands::kAnywhere));
  for (const GivenOption& option : given.options) {
    if (is_among(option.name, "long json yaml batch-script truncate")) return unsupported(option.name);
  }
  if (!given.operands.empty()) return fail("Unknown arguments: {}", join(given.operands, " "));
  if (given.has("helpformat")) {
    std::string names;
    for (const Account& field : account_fields()) names += fmt::format("{}\n", field.name);
    return show(names);
  }
  const Columns columns = TRY(columns_for(given));
  JobSearch search;
  search.ids = TRY(job_ids_in(listed(given, "jobs")));
  search.ended_since = TRY(moment_in(given.last("starttime").value_or(given.has("state") ? "now" : "today")));
  if (!search.ids.empty() && !given.has("starttime")) search.ended_since = Time();
  const Time until = TRY(moment_in(given.last("endtime").value_or("now")));
  if (search.ids.empty() && !sys::is_root() && !given.has("allusers") && listed(given, "user uid").empty())
    given.options.push_back({.name = "me"});
  search.filter = TRY(JobFilter::of(given));
  sys::BufferedOutput output;
  output.write(heading_lines(columns.layout, given));
  const Strings named = listed(given, "jobs");
  const auto print = [&](const ListedJob& job) {
    if (given.has("allocations")) return output.write(account_line(job, columns, given));
    for (const ListedJob& row : rows_of(job)) {
      if (is_asked_for(row, named)) output.write(account_line(row, columns, given));
    }
  };
  queue::Client client(TRY(queue::Home::locate()));
  TRY(find_jobs(client, search, [&](const ListedJob& job) {
    if (given.has("endtime") && job.record().submitted > until) return;
    if (given.has("array")) return each_task(job, print);
    print(job);
  }));
  TRY(output.finish());
  return 0;
}

}  // namespace berth::compat
