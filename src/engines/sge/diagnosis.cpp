#include "engines/sge/diagnosis.h"

#include <algorithm>

#include "check/engine_releases.h"
#include "check/this_host.h"
#include "gpu/machine.h"
#include "sys/process.h"

namespace berth::engines::sge {
namespace {

Result<HostSites> sites_to_check(check::Library& library, std::optional<formats::slurm::Release> release) {
  TRY(as_input(check::add_grid_engine_listings(library)));
  HostSites host{.subject = "this host's Grid Engine"};
  host.sites = TRY(library.sites(release, true));
  // qconf has listed the whole cell, so what is not in the listings is not in the cell.
  for (check::Site& site : host.sites) site.is_folder = true;
  return host;
}

std::optional<Error> installed_release_warning() {
  const std::optional<check::GridEngineRelease> release = check::installed_grid_engine();
  if (!release) return std::nullopt;
  return check::release_warning(*release);
}

// An execution host may not be allowed to read the cell's configuration, so this goes by what its execd has started.
bool examine_wrapper(const queue::Home& home, const std::deque<check::Site>& /*sites*/, check::Findings& out) {
  const std::vector<sys::ProcessInfo> all = sys::all_processes();
  const auto execd = std::ranges::find(all, "sge_execd", &sys::ProcessInfo::name);
  if (execd == all.end() || home.settings().value_or(config::Settings()).engine != "sge" ||
      gpu::survey({.installed = false}, "").cards.empty())
    return false;
  const auto is_sensor = [](const sys::ProcessInfo& process) {
    return std::ranges::count(sys::arguments_of(process.pid), "sge-sensor") > 0;
  };
  const auto is_bare_shepherd = [&](const sys::ProcessInfo& process) {
    return process.name == "sge_shepherd" && process.parent == execd->pid;
  };
  const std::string help = "name this host in `berth setup sge --host`, and run its `apply`";
  if (std::ranges::none_of(all, is_sensor))
    out.warn("hook-not-called", {}, "berth is set up here, but sge_execd does not run its load sensor").help(help);
  else if (std::ranges::any_of(all, is_bare_shepherd))
    out.warn("hook-not-called", {}, "a job runs here without berth's wrapper, so it is neither confined nor recorded")
        .help("unless it is older than the hooks, " + help);
  return true;
}

}  // namespace

Diagnosis diagnosis() {
  return {
      .sites_to_check = sites_to_check, .release_warning = installed_release_warning, .examine_hooks = examine_wrapper};
}

}  // namespace berth::engines::sge
