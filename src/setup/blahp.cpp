#include "setup/blahp.h"

namespace berth::setup {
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

}  // namespace

SetupFile blahp_file(std::string_view engine, std::string_view print_directives) {
  return {.name = fmt::format("{}_local_submit_attributes.sh", engine),
          .text = fmt::format(kAttributes, print_directives),
          .is_program = true};
}

}  // namespace berth::setup
