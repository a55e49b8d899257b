#include "engines/slurm/diagnosis.h"

#include "check/engine_releases.h"
#include "check/this_host.h"
#include "engines/slurm/hook_diagnosis.h"
#include "sys/terminal.h"

namespace berth::engines::slurm {
namespace {

Result<> add_own_configuration(check::Library& library) {
  if (!check::lacks_node_files() || !check::has_slurm().value_or(false)) return check::add_slurm_files(library);
  Error notice{.help = "to check the whole configuration, run this on the controller or on a node"};
  if (check::find_slurm_conf().empty()) {
    TRY(check::add_slurm_listings(library));
    notice.message = "this host has no slurm.conf, so only what scontrol lists was checked";
  } else {
    TRY(check::add_slurm_files(library));
    notice.message = "this host is not sent gres.conf or cgroup.conf, so they were not checked";
  }
  sys::tell(notice);
  return {};
}

Result<HostSites> sites_to_check(check::Library& library, std::optional<formats::slurm::Release> release) {
  TRY(add_own_configuration(library));
  if (!release) release = check::installed_slurm();
  HostSites host{.subject = "this host's Slurm"};
  host.sites = TRY(library.sites(release, true));
  for (check::Site& site : host.sites) site.is_folder = !check::lacks_node_files();
  if (release) host.subject += " " + formats::slurm::format_release(*release);
  return host;
}

Result<std::deque<check::Site>> sites_describing_cards(check::Library& library) {
  if (check::lacks_node_files()) {
    sys::tell("this host has no gres.conf, so Slurm's records were not compared with its cards");
  } else {
    TRY(check::add_slurm_files(library));
  }
  return library.sites(check::installed_slurm(), true);
}

std::optional<Error> installed_release_warning() {
  const std::optional<formats::slurm::Release> release = check::installed_slurm();
  if (!release) return std::nullopt;
  return check::release_warning(*release);
}

}  // namespace

Diagnosis diagnosis() {
  return {.sites_to_check = sites_to_check,
          .sites_describing_cards = sites_describing_cards,
          .release_warning = installed_release_warning,
          .examine_hooks = examine_hooks};
}

}  // namespace berth::engines::slurm
