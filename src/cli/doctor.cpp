#include "doctor/doctor.h"

#include "check/check.h"
#include "cli/doctor_prove.h"
#include "cli/findings.h"
#include "engines/registry.h"
#include "gpu/inventory.h"
#include "gpu/kernel.h"
#include "gpu/probe.h"
#include "queue/daemon/cards.h"
#include "sys/environment.h"
#include "sys/terminal.h"

namespace berth::cli {
namespace {

Result<doctor::Machine> look_at_machine(const queue::Home& home, const config::Settings& settings, bool in_job) {
  if (const std::string simulate = queue::simulation_setting(); !simulate.empty()) {
    const std::vector<Gpu> cards = TRY(queue::discover_cards(home, settings, simulate)).cards;
    return doctor::Machine{.cards = cards};
  }
  // In a confined job NVML leaves the other cards out, and the kernel alone says what can be opened.
  const gpu::NvmlReport nvml = in_job ? gpu::NvmlReport{.installed = false} : gpu::ask_nvml(settings.probe_timeout);
  doctor::Machine machine{.nvml = nvml, .is_for_jobs_only = settings.cards_for_jobs_only};
  // CUDA comes first, because starting it makes the kernel learn the UUIDs of cards that have not been used yet.
  if (in_job) machine.cuda = gpu::ask_cuda(settings.cuda_timeout());
  machine.cards = gpu::combine(gpu::kernel_cards(), nvml, sys::host_name()).cards;
  return machine;
}

Result<int> examine(const Arguments& arguments) {
  if (arguments.has("prove") && arguments.has("host")) return bad_input("--prove does not go with --host");
  if (arguments.has("prove")) return prove_with_jobs(arguments);
  for (const std::string_view option : words("nodelist partition account")) {
    if (arguments.has(option)) return bad_input("--{} goes only with --prove", option);
  }
  const queue::Home home = TRY(queue::Home::locate());
  const config::Settings settings = TRY(home.settings());
  const Strings environment = sys::current_environment();
  const bool in_job = !arguments.has("host") && doctor::is_in_job(environment);
  const doctor::Machine machine = TRY(look_at_machine(home, settings, in_job));
  check::Findings out;
  if (in_job) {
    const std::string summary = doctor::examine_job(machine, environment, out);
    if (queue::simulation_setting().empty() && !arguments.has("json")) sys::tell(doctor::what_cuda_says(machine.cuda));
    return report_findings(arguments, out.finish(), summary);
  }
  if (!queue::simulation_setting().empty()) {
    return report_findings(arguments, {}, count_of(machine.cards.size(), "simulated GPU"));
  }
  doctor::examine_driver(machine, out);
  const engines::EngineEntry* const engine = TRY(engines::engine_of_host(arguments.last("engine").value_or("")));
  const engines::Diagnosis& diagnosis = engine->diagnosis;
  if (const std::optional<Error> warning = engines::release_warning_of(*engine))
    doctor::report_unknown_release(*warning, out);
  check::Library library;
  std::deque<check::Site> sites;
  if (diagnosis.sites_describing_cards != nullptr) sites = TRY(diagnosis.sites_describing_cards(library));
  if (!engine->capabilities.confines_jobs && !machine.cards.empty() && (!home.is_system() || home.is_mine()))
    doctor::examine_confinement({settings.isolation, settings.cgroup, settings.hide_user_manager}, out);
  for (const check::Site& site : sites) doctor::examine_gres_conf(machine, site, out);
  if (diagnosis.examine_hooks != nullptr && diagnosis.examine_hooks(home, sites, out)) doctor::examine_sync_timer(out);
  doctor::examine_backlog(home.spool_folder(), out);
  std::vector<Finding> findings = out.finish();
  for (Finding& finding : check::check_sites(sites)) {
    if (is_among(finding.rule, "gpus-not-confined missing-on-this-host")) findings.push_back(std::move(finding));
  }
  return report_findings(arguments, std::move(findings),
                         fmt::format("{}, with {}", sys::host_name(), count_of(machine.cards.size(), "NVIDIA GPU")));
}

}  // namespace

Verb doctor_verb() {
  return {
      .usage = "[OPTIONS]",
      .details =
          R"(On a host it examines the driver, the device nodes, confinement, and Slurm's records of the cards. Inside a
job of any engine it compares the cards that were granted, those that can be opened and those that CUDA shows.
Put it in the script just before the program that fails.

With --prove it submits short jobs: one for each free card, one with two cards and one with none. Each runs a small
kernel. It passes only if CUDA used the cards that were granted and that history has, and a confined job could open
no others. On a cluster, run it in a folder that the nodes share.

  berth doctor
  srun --gres=gpu:4 berth doctor
  berth doctor --prove --nodelist gpu07
)",
      .options = {kJsonOption,
                  kIgnoreOption,
                  {"host", 0, "", "examine the host, even from inside a job"},
                  {"prove", 0, "", "run real CUDA jobs, and compare their cards with those granted and recorded"},
                  {"nodelist", 0, "HOSTS", "with --prove, only these hosts' cards"},
                  {"partition", 0, "NAME", "with --prove, the partition or queue for its jobs"},
                  {"account", 0, "NAME", "with --prove, the account for its jobs"},
                  engine_option()},
      .most_operands = 0,
      .run = examine};
}

}  // namespace berth::cli
