#include "engines/engine.h"

#include "check/this_host.h"
#include "engines/local/engine.h"
#include "engines/sge/engine.h"
#include "engines/slurm/engine.h"
#include "queue/allocation.h"
#include "sys/environment.h"
#include "sys/files.h"

namespace berth::engines {
namespace {

// Empty if none was.
Result<std::string> chosen_engine(std::string name, const queue::Home& home) {
  if (name.empty()) name = sys::variable("BERTH_ENGINE");
  if (name.empty()) {
    const Result<config::Settings> settings = home.settings();
    // A queue that runs has read its settings already, and a slip in the file must not lock its users out.
    name = !settings && sys::exists(home.socket()) ? "local" : TRY(settings).engine;
  }
  if (name.empty() || is_among(name, "local slurm sge")) return name;
  return bad_input("{} is not an engine", quote(name)).help("use local, slurm or sge");
}

// Simulated cards, a job of berth's own queue and a queue that is already there all mean that queue.
Result<std::string> installed_engine(const queue::Home& home) {
  if (!sys::variable("BERTH_SIMULATE").empty() || !sys::variable(queue::kAllocationVariable).empty() ||
      sys::exists(home.socket()))
    return "local";
  if (check::has_signs_of_slurm()) return "slurm";
  if (check::has_grid_engine()) return "sge";
  // This comes last, since it may start a program. A guess of "local" would run jobs on a login host.
  const Result<bool> has_slurm = check::has_slurm();
  if (!has_slurm)
    return Failure(has_slurm.error())
        .in("cannot tell whether this host belongs to a Slurm cluster")
        .help("set BERTH_ENGINE, or `engine` in berth.toml, to local or slurm");
  return *has_slurm ? "slurm" : "local";
}

}  // namespace

Result<std::string> engine_of_host(std::string name) {
  const queue::Home home = TRY(queue::Home::locate());
  name = TRY(chosen_engine(std::move(name), home));
  if (!name.empty()) return name;
  return installed_engine(home);
}

Result<std::unique_ptr<Engine>> open_engine(const std::string& name) {
  queue::Home home = TRY(queue::Home::locate());
  const std::string chosen = TRY(engine_of_host(name));
  if (chosen == "sge") return sge::sge_engine(std::move(home));
  if (chosen == "slurm") return slurm::slurm_engine(std::move(home));
  return local_engine(std::move(home));
}

}  // namespace berth::engines
