#include "check/this_host.h"

#include "sys/capture.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"

namespace berth::check {
namespace {

constexpr Seconds kAnswerTime{30};

Result<> add_listing(Library& library, const Strings& argv) {
  return library.add_text(join(argv, " "), TRY(sys::output_of(argv, kAnswerTime)));
}

// Slurm has its own rules for finding a configuration, and a folder that was chosen when it was built.
Result<bool> client_finds_a_cluster() {
  constexpr Seconds kLookUpTime{4};
  // The scontrol that `berth setup slurm-commands` writes has no sdiag beside it.
  const Result<std::string> sdiag = sys::find_program("sdiag", sys::variable("PATH"), ".");
  if (!sdiag) return false;
  const std::string scontrol = sys::parent_of(*sdiag) + "/scontrol";
  if (::access(scontrol.c_str(), X_OK) != 0) return false;
  const sys::Captured said = TRY(sys::capture({scontrol, "ping"}, kLookUpTime));
  if (contains(said.errors, "DNS SRV lookup failed")) return false;
  // A cluster whose controller is down, refuses this host or sends faulty files is a cluster all the same.
  return said.output.starts_with("Slurmctld") || contains(said.errors, "scontrol: fatal:");
}

}  // namespace

std::string find_slurm_conf() {
  if (std::string named = sys::variable("SLURM_CONF"); !named.empty()) return named;
  // The last is where slurmd and sackd keep what they were sent, in a configless cluster.
  for (const std::string_view folder :
       words("/etc/slurm /etc/slurm-llnl /usr/local/etc /opt/slurm/etc /run/slurm/conf")) {
    if (std::string path = fmt::format("{}/slurm.conf", folder); sys::exists(path)) return path;
  }
  return "";
}

bool has_signs_of_slurm() {
  return !find_slurm_conf().empty() || !sys::variable("SLURM_CONF_SERVER").empty() ||
         sys::exists("/run/slurm/sack.socket");
}

Result<bool> has_slurm() {
  if (has_signs_of_slurm()) return true;
  static const Result<bool> found = client_finds_a_cluster();
  return found;
}

bool lacks_node_files() {
  const std::string main_file = find_slurm_conf();
  if (main_file.empty()) return true;
  // sackd's folder is /run/slurm-CLUSTER/conf where a host serves several clusters.
  const std::string folder = sys::parent_of(main_file);
  return folder.starts_with("/run/slurm") && !sys::exists(folder + "/gres.conf") &&
         !sys::exists(folder + "/cgroup.conf");
}

bool has_grid_engine() {
  const std::string root = sys::variable("SGE_ROOT");
  const std::string cell = sys::variable("SGE_CELL");
  return !root.empty() && sys::exists(fmt::format("{}/{}/common/act_qmaster", root, cell.empty() ? "default" : cell));
}

Result<> add_slurm_files(Library& library) {
  const std::string main_file = find_slurm_conf();
  if (main_file.empty())
    return bad_input("this host has no slurm.conf").help("set SLURM_CONF, or name the files to check");
  TRY(library.add_path(main_file));
  for (const std::string_view name : words("gres.conf cgroup.conf plugstack.conf")) {
    const std::string path = fmt::format("{}/{}", sys::parent_of(main_file), name);
    if (sys::exists(path)) TRY(library.add_path(path));
  }
  return {};
}

Result<> add_slurm_listings(Library& library) {
  TRY(add_listing(library, {"scontrol", "--all", "show", "node"}));
  return add_listing(library, {"scontrol", "--all", "show", "partition"});
}

std::optional<formats::slurm::Release> installed_slurm() {
  // Slurm's commands read slurm.conf before they say anything, and wait for a minute if an Include is missing.
  const std::string said = sys::output_of({"slurmd", "-V"}, Seconds(2))
                               .or_else([](const Error&) { return sys::output_of({"sinfo", "-V"}, Seconds(2)); })
                               .value_or("");
  const Result<formats::slurm::Release> release = formats::slurm::parse_release(trim(cut(said, ' ').second));
  return release ? std::optional(*release) : std::nullopt;
}

Result<> add_grid_engine_listings(Library& library) {
  TRY(add_listing(library, {"qconf", "-sc"}));
  TRY(add_listing(library, {"qconf", "-sconf"}));
  for (const std::string_view pair : words("-sel/-se -sql/-sq -spl/-sp -shgrpl/-shgrp -sconfl/-sconf")) {
    const auto [list, show] = cut(pair, '/');
    // qconf fails where a list is empty.
    const std::string names = sys::output_of({"qconf", std::string(list)}, kAnswerTime).value_or("");
    for (const std::string_view name : words(names))
      TRY(add_listing(library, {"qconf", std::string(show), std::string(name)}));
  }
  return {};
}

Result<Site> own_slurm_site(Library& library) {
  TRY(add_slurm_files(library));
  for (Site& site : TRY(library.sites(std::nullopt, true))) {
    if (site.slurm) return std::move(site);
  }
  return fail("{} is not a slurm.conf", find_slurm_conf());
}

}  // namespace berth::check
