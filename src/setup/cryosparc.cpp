#include "setup/cryosparc.h"

#include <algorithm>
#include <utility>

#include "output/report_json.h"
#include "setup/paths.h"

namespace berth::setup {
namespace {

constexpr std::string_view kSbatchDirectives = R"(#!/usr/bin/env bash
#SBATCH --job-name=cryosparc_{{ project_uid }}_{{ job_uid }}
#SBATCH --output="{{ job_dir_abs }}/scheduler.log"
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task={{ num_cpu }}
#SBATCH --mem={{ (ram_gb * 1024 * (ram_gb_multiplier | default(1) | float)) | int }}M
)";

constexpr std::string_view kLaneEnd = R"(
# The job's cards are ordinals 0 to num_gpu - 1 already, so leave CUDA_VISIBLE_DEVICES alone.
{{ run_cmd }}
)";

}  // namespace

LaneTemplates sbatch_lane(const std::string& prefix, const LaneRequest& request) {
  std::string directives(kSbatchDirectives);
  if (request.time_limit) directives += fmt::format("#SBATCH --time={}\n", format_duration(*request.time_limit));
  directives += "{%- if num_gpu > 0 %}\n#SBATCH --gres=gpu:" + request.gpu_type +
                (request.gpu_type.empty() ? "" : ":") + "{{ num_gpu }}\n{%- endif %}\n";
  return {.submit = prefix + "sbatch '{{ script_path_abs }}'",
          .show_job = prefix + "squeue -j {{ cluster_job_id }}",
          .show_job_state = prefix + "squeue -j {{ cluster_job_id }} --noheader --format=%T",
          .cancel = prefix + "scancel {{ cluster_job_id }}",
          .show_cluster = prefix + "sinfo",
          .directives = std::move(directives)};
}

Result<Setup> cryosparc_setup(const std::string& folder, const LaneChoices& choices) {
  for (const std::string& path : {choices.worker, choices.cache}) {
    if (!path.empty() && !path.starts_with('/'))
      return bad_input("{} is not a full path", quote(path)).help("give --worker and --cache as the nodes see them");
  }
  const auto is_plain = [](char c) { return is_name_character(c) || c == '-' || c == '.'; };
  if (!std::ranges::all_of(choices.request.gpu_type, is_plain))
    return bad_input("--gpu-type: {} is not the name of a type", quote(choices.request.gpu_type))
        .help("for example: a100");
  const LaneTemplates templates = TRY(choices.templates(choices.request));
  Setup setup{.warnings = templates.warnings};
  const std::vector<std::pair<std::string, std::string>> lane = {
      {"name", choices.name},
      {"worker_bin_path", choices.worker.empty() ? "/opt/cryosparc/cryosparc_worker/bin/cryosparcw" : choices.worker},
      {"cache_path", choices.cache},
      {"send_cmd_tpl", "{{ command }}"},
      {"qsub_cmd_tpl", templates.submit},
      {"qstat_cmd_tpl", templates.show_job},
      {"qstat_code_cmd_tpl", templates.show_job_state},
      {"qdel_cmd_tpl", templates.cancel},
      {"qinfo_cmd_tpl", templates.show_cluster}};
  setup.files.push_back({"cluster_info.json", output::texts_to_json(lane) + "\n"});
  setup.files.push_back({"cluster_script.sh", templates.directives + std::string(kLaneEnd)});
  if (choices.worker.empty())
    setup.warnings.emplace_back("worker_bin_path in cluster_info.json is a guess; --worker sets it");
  setup.next_steps = fmt::format(
      "Wrote the lane {} for the {} engine. As the user that runs cryoSPARC:\n\n  cd {}\n  cryosparcm cluster "
      "connect\n",
      quote(choices.name), choices.engine, shell_word(folder));
  return setup;
}

}  // namespace berth::setup
