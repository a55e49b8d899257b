// The errors and warnings that `check` finds in a script, for showing as the script is submitted.
#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace berth::check {

// The options become the script's last directives, and so prevail as they do on a command line. `prefix` is "#SBATCH"
// or
// "#$". An option that would need quotes is a name or a path, which has no bearing on what fits.
std::string with_directives(std::string_view script, std::string_view prefix, const Strings& options);

struct Submitted {
  std::string path;
  std::string script;
  std::string_view prefix;
  Strings options;  // Those of the command line. A finding that they would put right is left out.
  bool is_for_this_hosts_slurm = false;
};

// Lines for a terminal. It is empty if there is no fault, and also if the check fails or takes more than two seconds.
std::string faults_at_submission(const Submitted& submitted);

// The same on standard output, for an engine's hook: the script's path is in BERTH_SCRIPT, and the options are the
// lines of BERTH_OPTIONS.
void print_faults_for_hook(std::string_view prefix, bool is_for_this_hosts_slurm);

}  // namespace berth::check
