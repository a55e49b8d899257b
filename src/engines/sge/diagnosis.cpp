#include "engines/sge/diagnosis.h"

#include "check/engine_releases.h"
#include "check/this_host.h"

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

}  // namespace

Diagnosis diagnosis() { return {.sites_to_check = sites_to_check, .release_warning = installed_release_warning}; }

}  // namespace berth::engines::sge
