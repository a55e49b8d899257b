#include "engines/local/engine.h"
#include "engines/registry.h"
#include "queue/allocation.h"
#include "setup/paths.h"
#include "setup/service.h"
#include "sys/environment.h"
#include "sys/files.h"
#include "sys/spawn.h"
#include "sys/terminal.h"

namespace berth::engines::local {
namespace {

// Simulated cards, a job of berth's own queue and a queue that is already there all mean that queue.
bool has_signs_of_own_queue(const queue::Home& home) {
  return !sys::variable("BERTH_SIMULATE").empty() || !sys::variable(queue::kAllocationVariable).empty() ||
         sys::exists(home.socket());
}

// cryoSPARC reaches this queue through `berth slurm sbatch` and the like.
Result<setup::LaneTemplates> lane_templates(const setup::LaneRequest& request) {
  const std::string home = TRY(setup::named_home());
  std::string prefix = setup::shell_word(sys::own_program_path()) + " slurm ";
  if (!home.empty()) prefix = fmt::format("env BERTH_HOME={} {}", setup::shell_word(home), prefix);
  return setup::sbatch_lane(prefix, request);
}

// berth.toml is this queue's only configuration, and reading it finds any fault in it.
Result<HostSites> check_own_settings(check::Library& /*library*/, std::optional<formats::slurm::Release> /*release*/) {
  TRY(as_input(TRY(queue::Home::locate()).settings()));
  Strings clusters;
  for (const EngineEntry& entry : registry()) {
    if (!entry.capabilities.runs_jobs_here) clusters.emplace_back(entry.title);
  }
  sys::tell({.message = fmt::format("this host has neither {}, and berth's own queue needs no configuration",
                                    join(clusters, " nor ")),
             .help = "name the files to check; `berth doctor` examines the cards"});
  return HostSites{.subject = "berth.toml"};
}

}  // namespace

EngineEntry make_entry() {
  return {.name = "local",
          .title = "berth's own queue",
          .capabilities = {.runs_jobs_here = true},
          .detection = {.has_signs = has_signs_of_own_queue},
          .open = make_engine,
          .no_cards = {.message = "this machine has no NVIDIA or AMD GPU",
                       .help = "to try berth on simulated cards, set BERTH_SIMULATE=4"},
          .setup_target = setup::service_target(),
          .cryosparc_lane = lane_templates,
          .diagnosis = {.sites_to_check = check_own_settings}};
}

}  // namespace berth::engines::local
