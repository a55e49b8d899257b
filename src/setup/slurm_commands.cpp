#include "setup/slurm_commands.h"

#include "setup/paths.h"
#include "sys/environment.h"
#include "sys/spawn.h"

namespace berth::setup {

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

}  // namespace berth::setup
