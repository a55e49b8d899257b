#include "compat/scontrol_update.h"

#include <algorithm>
#include <string>
#include <vector>

#include "compat/commands.h"
#include "compat/jobs.h"
#include "queue/client/client.h"
#include "queue/client/updating.h"
#include "requests/amendment.h"
#include "requests/scontrol_keys.h"

namespace berth::compat {
namespace {

// The option of sbatch that does what the setting does.
Result<GivenOption> option_for(std::string_view setting) {
  auto [key, given] = cut(setting, '=');
  std::string value(given);
  // "TimeLimit+=60" is "TimeLimit=+60".
  if (key.ends_with('+') || key.ends_with('-')) {
    value.insert(0, key.substr(key.size() - 1));
    key.remove_suffix(1);
  }
  const std::string plain = lower(key);
  if (plain == "arraytaskthrottle") return GivenOption{.name = "array", .value = "%" + value};
  if (plain == "requeue") return GivenOption{.name = value == "0" ? "no-requeue" : "requeue"};
  if (is_among(plain, "numcpus mincpusnode")) return GivenOption{.name = "cpus", .value = value};
  if (plain == "priority" && value == "0") return GivenOption{.name = "hold"};
  const auto* const known = std::ranges::find_if(
      requests::kScontrolKeys, [&](const requests::ScontrolKey& each) { return lower(each.key) == plain; });
  if (known == requests::kScontrolKeys.end() || !contains(setting, "="))
    return fail("Update of this parameter is not supported: {}", setting);
  if (known->option == "gres" && (value.starts_with("gres:") || value.starts_with("gres/"))) value.erase(0, 5);
  return GivenOption{.name = known->option, .value = value};
}

}  // namespace

Result<int> update_jobs(const Strings& settings) {
  const auto is_id = [](const std::string& setting) { return is_among(lower(cut(setting, '=').first), "jobid job"); };
  const auto id = std::ranges::find_if(settings, is_id);
  if (id == settings.end())
    return fail("only a job can be updated").help("write JobId=12; `berth drain` takes a card out of service");
  const std::size_t id_words = contains(*id, "=") || std::next(id) == settings.end() ? 1 : 2;
  const std::vector<JobId> jobs = TRY(job_ids_in(items_in_list(id_words == 1 ? cut(*id, '=').second : *std::next(id))));

  std::vector<GivenOption> options;
  for (auto setting = settings.begin(); setting != settings.end(); ++setting) {
    if (setting != id && (id_words == 1 || setting != std::next(id))) options.push_back(TRY(option_for(*setting)));
  }
  if (options.empty()) return fail("No changes specified");
  queue::JobChange change{.changes_time = std::ranges::count(options, "time", &GivenOption::name) > 0};
  change.added_time = TRY(requests::time_added_by(options));
  change.apply = [&](Submission& job) {
    return requests::amend(job, options, requests::Dialect::kLocal).map([](const Strings& /*ignored*/) {});
  };

  queue::Client client(TRY(queue::Home::locate()));
  int code = 0;
  for (const JobId& job : jobs) {
    const Result<std::string> done = queue::update_job(client, job, change);
    if (done) continue;
    remark("scontrol", "error: " + done.error().message);
    code = 1;
  }
  return code;
}

}  // namespace berth::compat
