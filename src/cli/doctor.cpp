#include "doctor/doctor.h"

#include "check/check.h"
#include "check/this_host.h"
#include "cli/findings.h"
#include "gpu/inventory.h"
#include "gpu/kernel.h"
#include "gpu/probe.h"
#include "queue/daemon/cards.h"
#include "sys/environment.h"

namespace berth::cli {
namespace {

Result<doctor::Machine> look_at_machine(const queue::Home& home, const formats::Settings& settings, bool in_job) {
  if (const std::string simulate = queue::simulation_setting(); !simulate.empty()) {
    const std::vector<Gpu> cards = TRY(queue::discover_cards(home, settings, simulate)).cards;
    return doctor::Machine{.cards = cards};
  }
  // In a confined job NVML leaves the other cards out, and the kernel alone says what can be opened.
  const gpu::NvmlReport nvml = in_job ? gpu::NvmlReport{.installed = false} : gpu::ask_nvml(settings.probe_timeout);
  return doctor::Machine{.cards = gpu::combine(gpu::kernel_cards(), nvml, sys::host_name()).cards, .nvml = nvml};
}

Result<int> examine(const Arguments& arguments) {
  const queue::Home home = TRY(queue::Home::locate());
  const formats::Settings settings = TRY(home.settings());
  const Strings environment = sys::current_environment();
  const bool in_job = !arguments.has("host") && doctor::is_in_job(environment);
  const doctor::Machine machine = TRY(look_at_machine(home, settings, in_job));
  check::Findings out;
  if (in_job) {
    const std::string summary = doctor::examine_job(machine, environment, out);
    return report_findings(arguments, out.finish(), summary);
  }
  if (!queue::simulation_setting().empty()) {
    return report_findings(arguments, {}, count_of(machine.cards.size(), "simulated GPU"));
  }
  doctor::examine_driver(machine, out);
  check::Library library;
  std::deque<check::Site> sites;
  if (TRY(engines::engine_of_host(arguments.last("engine").value_or(""))) == "slurm") {
    TRY(check::add_slurm_files(library));
    sites = TRY(library.sites(check::installed_slurm(), true));
  } else if (!machine.cards.empty() && (!home.is_system() || home.is_mine())) {
    doctor::examine_confinement({settings.isolation, settings.cgroup, settings.hide_user_manager}, out);
  }
  for (const check::Site& site : sites) doctor::examine_gres_conf(machine, site, out);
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
job of any engine it compares the cards that were granted, those that can be opened and those that CUDA will
show. Put it in the script just before the program that fails.

  berth doctor
  srun --gres=gpu:4 berth doctor
)",
      .options = {kJsonOption,
                  kIgnoreOption,
                  {"host", 0, "", "examine the host, even from inside a job"},
                  kEngineOption},
      .most_operands = 0,
      .run = examine};
}

}  // namespace berth::cli
