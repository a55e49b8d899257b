#include "engines/setup.h"

namespace berth::engines {
namespace {

// It is all in a subshell, since BLAHP sources it.
constexpr std::string_view kAttributes = R"sh(#!/bin/sh
# For BLAHP, behind HTCondor-CE or CREAM, which adds what this prints to each job's script.
# The values come from remote users. Nothing is printed unless all of them are sound.
(
    LC_ALL=C
    count=${{GPUNumber:-${{gpu:-${{GPUNumber_Min:-${{gpu_Min:-}}}}}}}}
    model=${{GPUModel:-}}
    [ -n "$count$model" ] || exit 0
    case ${{count:=1}} in
        0) exit 0 ;;
        [1-9] | [1-9][0-9] | [1-9][0-9][0-9]) ;;
        *) echo "berth: the number of GPUs is not a whole number below 1000" >&2; exit 1 ;;
    esac
    case $model in
        *[!A-Za-z0-9_.-]*) echo "berth: GPUModel may have only letters, digits and _.-" >&2; exit 1 ;;
    esac
{}
)
)sh";

constexpr std::string_view kForGridEngine = R"sh(    resource=$(sed -n 's/^resource //p' {}/applied 2>/dev/null)
    printf '#$ -l %s=%s\n' "${{resource:-{}}}" "$count"
    [ -n "$model" ] || exit 0
    # Whole words of the model, so that a10 is no a100.
    model=$(printf %s "$model" | tr 'A-Z.-' 'a-z__')
    printf '#$ -l berth_gpu_model=%s|%s_*|*_%s|*_%s_*\n' "$model" "$model" "$model" "$model")sh";

}  // namespace

SetupFile blahp_file_for_slurm() {
  return {"slurm_local_submit_attributes.sh",
          fmt::format(kAttributes, R"(    printf '#SBATCH --gres=gpu:%s%s\n' "${model:+$model:}" "$count")"), true};
}

SetupFile blahp_file_for_sge(const std::string& folder, const std::string& resource) {
  return {"sge_local_submit_attributes.sh",
          fmt::format(kAttributes, fmt::format(kForGridEngine, shell_word(folder), resource)), true};
}

}  // namespace berth::engines
