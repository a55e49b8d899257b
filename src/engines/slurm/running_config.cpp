#include "engines/slurm/running_config.h"

#include "check/this_host.h"
#include "engines/slurm/commands.h"
#include "engines/slurm/node.h"

namespace berth::engines::slurm {
namespace {

// What `scontrol show config` prints, or nothing where there is no Slurm to ask.
std::string running_config() {
  if (!check::has_slurm().value_or(false)) return "";
  return ask({"scontrol", "show", "config"}).value_or("");
}

// From lines such as "ClusterName             = lab".
std::string running_value(std::string_view config, std::string_view key) {
  for (const std::string_view line : split(config, '\n')) {
    if (const auto [name, value] = cut(line, '='); trim(name) == key) return lower(trim(value));
  }
  return "";
}

}  // namespace

std::string cluster_name() {
  if (!check::find_slurm_conf().empty()) return configured_cluster();
  return running_value(running_config(), "ClusterName");
}

std::optional<bool> is_set_to_confine() {
  if (check::lacks_node_files()) {
    const std::string config = running_config();
    if (config.empty()) return std::nullopt;
    if (!contains(running_value(config, "TaskPlugin"), "cgroup")) return false;
    const std::string constrains = running_value(config, "ConstrainDevices");
    if (constrains.empty()) return std::nullopt;
    return constrains == "yes";
  }
  check::Library library;
  const Result<check::Site> site = check::own_slurm_site(library);
  if (!site) return std::nullopt;
  return site->confines().value_or(false);
}

}  // namespace berth::engines::slurm
