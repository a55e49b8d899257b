#include "engines/sge/setup/cryosparc.h"

#include "engines/sge/options.h"

namespace berth::engines::sge {
namespace {

constexpr std::string_view kGridLane = R"(#!/usr/bin/env bash
#$ -S /bin/bash
#$ -N cryosparc_{{{{ project_uid }}}}_{{{{ job_uid }}}}
#$ -o "{{{{ job_dir_abs }}}}/scheduler.log"
#$ -j y
#$ -pe {environment} {{{{ num_cpu }}}}
#$ -l {memory}={{{{ (ram_gb * 1024 * (ram_gb_multiplier | default(1) | float){memory_share}) | int }}}}M{time}
{{%- if num_gpu > 0 %}}
#$ -l {gpus}={{{{ {count} }}}}{model}
{{%- endif %}}
)";

}  // namespace

Result<setup::LaneTemplates> lane_templates(const setup::LaneRequest& request) {
  setup::LaneTemplates lane{.submit = "qsub '{{ script_path_abs }}'",
                            .show_job = "qstat -j {{ cluster_job_id }}",
                            .cancel = "qdel {{ cluster_job_id }}",
                            .show_cluster = "qhost"};
  const Result<GpuResource> found = gpu_resource();
  const GpuResource resource = found.value_or(GpuResource());
  const Result<std::string> environment = parallel_environment_for(1, 1000);
  if (!found || resource.name.empty() || !environment)
    lane.warnings.emplace_back(
        "the lane needs a complex for GPUs and a parallel environment for one host, and they were not both found; "
        "check its #$ lines");
  const Strings model = TRY(card_requests({.gpu_type = request.gpu_type}));
  lane.directives = fmt::format(
      kGridLane,
      fmt::arg("time", request.time_limit ? fmt::format("\n#$ -l h_rt={}", request.time_limit->count()) : ""),
      fmt::arg("model", model.empty() ? "" : "\n#$ -l " + model.front()),
      fmt::arg("environment", environment.value_or("smp")),
      fmt::arg("memory", resource.memory.empty() ? "mem_free" : resource.memory),
      fmt::arg("memory_share", resource.memory_is_per_slot ? " / num_cpu" : ""),
      fmt::arg("gpus", resource.name.empty() ? "gpu" : resource.name),
      fmt::arg("count", resource.is_per_slot ? "(num_gpu * 1000 // num_cpu) / 1000" : "num_gpu"));
  return lane;
}

}  // namespace berth::engines::sge
