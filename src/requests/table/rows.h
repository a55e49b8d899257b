// The rows of the table of options, in four files by subject. A row's parser and translations stand beside it.
//
// The order of the rows is the order of --help, and decides which option is suggested for a slip. So a new row goes at
// the end of its file, or beside its kin if it has help. It also needs the coming release's `Option::generation`.
#pragma once

#include <span>
#include <string_view>

#include "base/options.h"
#include "base/text.h"
#include "requests/option_row.h"

namespace berth::requests {

// What the job needs of a node: GPUs, CPUs, memory and tasks.
std::span<const OptionRow> resource_rows();
// When the job runs, and in what surroundings.
std::span<const OptionRow> job_rows();
// What the job's owner is told, and how.
std::span<const OptionRow> notice_rows();
// Slurm's options that have no field in a `Request`: those that berth passes on, ignores, refuses or leaves to one of
// its commands.
std::span<const OptionRow> slurm_rows();

// qsub has nothing that these could become.
constexpr std::string_view kNotOnGridEngine =
    "--signal, --exclusive, --priority, --nice and --gpu-share are not supported on Grid Engine";

// Slurm has meanings for a limit of 0 or "unlimited" that a `Request` cannot hold.
inline bool lifts_the_limit(const GivenOption& option, std::span<const GivenOption> /*beside*/) {
  return is_among(lower(option.value), "0 unlimited infinite");
}

}  // namespace berth::requests
