#include "engines/setup.h"
#include "engines/sge/options.h"
#include "output/report_json.h"
#include "sys/environment.h"
#include "sys/spawn.h"

namespace berth::engines {
namespace {

constexpr std::string_view kSlurmLane = R"(#!/usr/bin/env bash
#SBATCH --job-name=cryosparc_{{ project_uid }}_{{ job_uid }}
#SBATCH --output="{{ job_dir_abs }}/scheduler.log"
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task={{ num_cpu }}
#SBATCH --mem={{ (ram_gb * 1024 * (ram_gb_multiplier | default(1) | float)) | int }}M
{%- if num_gpu > 0 %}
#SBATCH --gres=gpu:{{ num_gpu }}
{%- endif %}
)";

constexpr std::string_view kGridLane = R"(#!/usr/bin/env bash
#$ -S /bin/bash
#$ -N cryosparc_{{{{ project_uid }}}}_{{{{ job_uid }}}}
#$ -o "{{{{ job_dir_abs }}}}/scheduler.log"
#$ -j y
#$ -pe {environment} {{{{ num_cpu }}}}
#$ -l {memory}={{{{ (ram_gb * 1024 * (ram_gb_multiplier | default(1) | float){memory_share}) | int }}}}M
{{%- if num_gpu > 0 %}}
#$ -l {gpus}={{{{ {count} }}}}
{{%- endif %}}
)";

constexpr std::string_view kLaneEnd = R"(
# The job's cards are ordinals 0 to num_gpu - 1 already, so leave CUDA_VISIBLE_DEVICES alone.
{{ run_cmd }}
)";

// In the terms of the cell that this host belongs to, or else of one that `berth setup sge` has made.
std::string grid_lane(Setup& setup) {
  const Result<sge::GpuResource> found = sge::gpu_resource();
  const sge::GpuResource resource = found.value_or(sge::GpuResource());
  const Result<std::string> environment = sge::parallel_environment_for(1, 1000);
  if (!found || resource.name.empty() || !environment)
    setup.warnings.emplace_back(
        "the lane needs a complex for GPUs and a parallel environment for one host, and they were not both found; "
        "check its #$ lines");
  return fmt::format(kGridLane, fmt::arg("environment", environment.value_or("smp")),
                     fmt::arg("memory", resource.memory.empty() ? "mem_free" : resource.memory),
                     fmt::arg("memory_share", resource.memory_is_per_slot ? " / num_cpu" : ""),
                     fmt::arg("gpus", resource.name.empty() ? "gpu" : resource.name),
                     fmt::arg("count", resource.is_per_slot ? "(num_gpu * 1000 // num_cpu) / 1000" : "num_gpu"));
}

// Empty unless the user has named one.
Result<std::string> named_home() {
  if (sys::variable("BERTH_HOME").empty()) return "";
  return TRY(queue::Home::locate()).folder();
}

}  // namespace

Result<Setup> slurm_commands_setup(const std::string& folder, std::string_view commands) {
  const std::string program = sys::own_program_path();
  if (program.find_first_of(" \t\n") != std::string::npos || program.size() > 240)
    return fail("a #! line cannot name {}", quote(program))
        .help("install berth where its path is short and has no spaces");
  const std::string home = TRY(named_home());
  Setup setup;
  // No shell comes between, since one would drop the functions that a user has exported.
  for (const std::string_view name : words(commands))
    setup.files.push_back({std::string(name),
                           fmt::format("#!{} slurm\n{}", program, home.empty() ? "" : "BERTH_HOME=" + home + "\n"),
                           true});
  setup.next_steps =
      fmt::format("Wrote {}. They use this machine's own queue. To have them:\n\n  export PATH={}:$PATH\n", commands,
                  shell_word(folder));
  if (const Result<std::string> real = sys::find_program("sbatch", sys::variable("PATH"), ".");
      real && !real->starts_with(folder + "/"))
    setup.warnings.push_back(fmt::format("this host has {} too, and whichever folder is first on PATH wins", *real));
  return setup;
}

Result<Setup> cryosparc_setup(const std::string& folder, const LaneChoices& choices) {
  for (const std::string& path : {choices.worker, choices.cache}) {
    if (!path.empty() && !path.starts_with('/'))
      return bad_input("{} is not a full path", quote(path)).help("give --worker and --cache as the nodes see them");
  }
  Setup setup;
  const bool is_grid = choices.engine == "sge";
  std::string prefix;
  if (choices.engine == "local") {
    const std::string home = TRY(named_home());
    prefix = fmt::format("{}{} slurm ", home.empty() ? "" : fmt::format("env BERTH_HOME={} ", shell_word(home)),
                         shell_word(sys::own_program_path()));
  }
  const std::vector<std::pair<std::string, std::string>> lane = {
      {"name", choices.name},
      {"worker_bin_path", choices.worker.empty() ? "/opt/cryosparc/cryosparc_worker/bin/cryosparcw" : choices.worker},
      {"cache_path", choices.cache},
      {"send_cmd_tpl", "{{ command }}"},
      {"qsub_cmd_tpl", prefix + (is_grid ? "qsub" : "sbatch") + " '{{ script_path_abs }}'"},
      {"qstat_cmd_tpl", prefix + (is_grid ? "qstat" : "squeue") + " -j {{ cluster_job_id }}"},
      {"qstat_code_cmd_tpl", is_grid ? "" : prefix + "squeue -j {{ cluster_job_id }} --noheader --format=%T"},
      {"qdel_cmd_tpl", prefix + (is_grid ? "qdel" : "scancel") + " {{ cluster_job_id }}"},
      {"qinfo_cmd_tpl", prefix + (is_grid ? "qhost" : "sinfo")}};
  setup.files.push_back({"cluster_info.json", output::texts_to_json(lane) + "\n"});
  setup.files.push_back(
      {"cluster_script.sh", (is_grid ? grid_lane(setup) : std::string(kSlurmLane)) + std::string(kLaneEnd)});
  if (choices.worker.empty())
    setup.warnings.emplace_back("worker_bin_path in cluster_info.json is a guess; --worker sets it");
  setup.next_steps = fmt::format(
      "Wrote the lane {} for the {} engine. As the user that runs cryoSPARC:\n\n  cd {}\n  cryosparcm cluster "
      "connect\n",
      quote(choices.name), choices.engine, shell_word(folder));
  return setup;
}

}  // namespace berth::engines
