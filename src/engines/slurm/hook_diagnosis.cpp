#include "engines/slurm/hook_diagnosis.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "check/site_rules.h"
#include "check/this_host.h"
#include "engines/slurm/commands.h"
#include "engines/slurm/node.h"
#include "engines/slurm/wiring.h"
#include "history/spool.h"
#include "setup/paths.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::engines::slurm {
namespace {

using formats::slurm::SlurmConf;

constexpr std::string_view kUncalled = "hook-not-called";

// The folder of berth's hooks that slurm.conf includes or names, or an empty text.
std::string folder_of_hooks(const SlurmConf& conf) {
  Strings paths;
  for (const formats::Source* const file : conf.config.files) paths.push_back(file->path);
  for (const formats::Entry& line : conf.config.lines) paths.push_back(line.head().value);
  for (const std::string& path : paths) {
    if (!is_among(sys::name_of(path), "hooks.conf prolog epilog task-prolog")) continue;
    if (std::string folder = sys::parent_of(path);
        contains(sys::read_file(folder + "/epilog", kMiB).value_or(""), "hook slurm-epilog"))
      return folder;
  }
  return "";
}

// The values that Slurm goes by.
Strings scripts_for(const JobHook& hook, const check::Site& site, const SlurmConf& conf) {
  Strings values;
  for (const formats::Entry& line : conf.config.lines) {
    if (same_but_for_case(line.head().key, hook.key)) values.push_back(line.head().value);
  }
  const bool runs_all = hook.key != "TaskProlog" && site.release.value_or(0) >= kSeveralScriptsSince;
  return runs_all || values.empty() ? values : Strings{values.back()};
}

// Returns whether Slurm would run it.
bool examine_hook(const JobHook& hook, const std::string& folder, const Strings& scripts, check::Findings& out) {
  const std::string path = fmt::format("{}/{}", folder, hook.name);
  if (std::ranges::none_of(scripts, [&](const std::string& script) { return runs_hook(script, folder, hook); })) {
    const std::string place = scripts.empty() ? "" : place_among_scripts(scripts.back(), hook);
    std::string help =
        scripts.empty() ? "include hooks.conf in slurm.conf" : fmt::format("have {} run it", scripts.back());
    if (!place.empty()) help = fmt::format("ln -sfn {} {}", path, setup::shell_word(place));
    out.warn(kUncalled, {}, "berth's {} hook is set up, but {}", hook.key,
             scripts.empty() ? fmt::format("slurm.conf has no {}", hook.key)
                             : fmt::format("{}={} never runs it", hook.key, scripts.back()))
        .file(path)
        .help(help);
    return false;
  }
  if (::access(path.c_str(), X_OK) == 0) return true;
  out.error(kUncalled, {}, "berth's {} hook is missing on this node, or cannot be run", hook.key)
      .file(path)
      .help("copy the folder of the hooks to this node again");
  return false;
}

void compare_with_running_jobs(const queue::Home& home, const Strings& nodes, check::Findings& out) {
  constexpr Seconds kTimeForProlog{10};
  const history::Spool spool(home.spool_folder());
  const auto ask_about = [](const std::string& node) {
    return ask_squeue("JobID StartTime", {"--states=RUNNING", "--nodelist=" + node}).value_or(std::vector<Strings>());
  };
  for (const std::string& node : nodes) {
    std::vector<Strings> jobs = ask_about(node);
    std::erase_if(jobs, [&](const Strings& job) {
      return sys::now() - time_in(job[1]).value_or(sys::now()) < kTimeForProlog ||
             !spool.open_records(job[0], node).empty();
    });
    if (jobs.empty()) continue;
    // One that has ended meanwhile has no open record either.
    const std::vector<Strings> still_running = ask_about(node);
    std::erase_if(jobs, [&](const Strings& job) { return std::ranges::count(still_running, job) == 0; });
    if (jobs.empty()) continue;
    out.warn(kUncalled, {}, "slurm.conf has berth's Prolog, but {} on {} without a record, such as job {}",
             count_of(jobs.size(), "job") + (jobs.size() == 1 ? " runs" : " run"), node, jobs.front()[0])
        .help("unless they are older than the hooks, run `scontrol reconfigure`, and read {}/hook.log", home.folder());
  }
}

}  // namespace

bool examine_hooks(const queue::Home& home, const std::deque<check::Site>& sites, check::Findings& out) {
  const auto site = std::ranges::find_if(sites, [](const check::Site& each) { return each.slurm.has_value(); });
  if (site == sites.end()) return false;
  const std::optional<SlurmConf>& own = site->slurm;
  if (!own) return false;
  const SlurmConf& conf = *own;
  const Strings nodes = check::own_node_names(conf);
  const std::string folder = folder_of_hooks(conf);
  if (nodes.empty() || folder.empty()) return false;
  bool are_wired = true;
  for (const JobHook& hook : kJobHooks)
    are_wired = examine_hook(hook, folder, scripts_for(hook, *site, conf), out) && are_wired;
  const bool is_their_home = contains(sys::read_file(folder + "/prolog").value_or(""),
                                      fmt::format("BERTH_HOME={} ", setup::shell_word(home.folder())));
  if (are_wired && is_their_home && node_has_cards()) compare_with_running_jobs(home, nodes, out);
  return true;
}

}  // namespace berth::engines::slurm
