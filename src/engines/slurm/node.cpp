#include "engines/slurm/node.h"

#include "check/this_host.h"
#include "gpu/inventory.h"
#include "gpu/kernel.h"
#include "gpu/probe.h"
#include "sys/files.h"

namespace berth::engines::slurm {
namespace {

std::string changed_since_start(const check::Site& site, const formats::slurm::SlurmConf& conf,
                                const std::string& node) {
  std::string pid_file(conf.find("SlurmdPidFile") == nullptr ? "/var/run/slurmd.pid"
                                                             : value_of(conf.find("SlurmdPidFile")));
  if (const std::size_t at = pid_file.find("%n"); at != std::string::npos) pid_file.replace(at, 2, node);
  const std::optional<struct stat> started = sys::status_of(pid_file);
  if (!started || !site.gres) return "";
  for (const formats::Source* const file : site.gres->config.files) {
    if (const auto status = sys::status_of(file->path); status && status->st_mtime > started->st_mtime)
      return file->path;
  }
  return "";
}

}  // namespace

formats::slurm::NodeHardware own_hardware(const std::string& node, Millis patience) {
  std::vector<Gpu> cards = gpu::kernel_cards();
  gpu::NvmlReport nvml{.installed = false};
  if (std::ranges::any_of(cards, [](const Gpu& card) { return card.minor && card.uuid.empty(); })) {
    nvml = gpu::ask_nvml(patience);
    cards = gpu::kernel_cards();
  }
  return {.cards = gpu::combine(std::move(cards), nvml, node).cards, .mig_instances = gpu::mig_instances()};
}

std::string configured_cluster() {
  check::Library library;
  const std::optional<formats::slurm::SlurmConf> conf = check::own_slurm_site(library).value_or(check::Site()).slurm;
  return conf ? lower(value_of(conf->find("ClusterName"))) : "";
}

Result<NodeFacts> facts_of_node(const std::string& node, const formats::slurm::NodeHardware& hardware) {
  check::Library library;
  const check::Site site = TRY(check::own_slurm_site(library));
  if (!site.slurm || !site.slurm->line_of_node.contains(node))
    return fail("slurm.conf does not define the node {}", quote(node));
  const formats::slurm::SlurmConf& conf = *site.slurm;
  const formats::slurm::GresRecords records = site.gres ? site.gres->records_of(node) : formats::slurm::GresRecords();
  NodeFacts facts{.indexed = formats::slurm::index_cards(conf.line_of(node).gres, records, hardware),
                  .confines = site.confines().value_or(false),
                  .stale_file = changed_since_start(site, conf, node)};
  for (Gpu& card : facts.indexed.cards) card.host = node;
  return facts;
}

}  // namespace berth::engines::slurm
