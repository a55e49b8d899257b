#include "engines/engine.h"

#include "check/this_host.h"
#include "engines/local.h"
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
    const Result<formats::Settings> settings = home.settings();
    // A queue that runs has read its settings already, and a slip in the file must not lock its users out.
    name = !settings && sys::exists(home.socket()) ? "local" : TRY(settings).engine;
  }
  if (name.empty() || is_among(name, "local slurm sge")) return name;
  return bad_input("{} is not an engine", quote(name)).help("use local, slurm or sge");
}

// Simulated cards, a job of berth's own queue and a queue that is already there all mean that queue.
std::string installed_engine(const queue::Home& home) {
  if (!sys::variable("BERTH_SIMULATE").empty() || !sys::variable(queue::kAllocationVariable).empty() ||
      sys::exists(home.socket()))
    return "local";
  if (!check::find_slurm_conf().empty()) return "slurm";
  return check::has_grid_engine() ? "sge" : "local";
}

}  // namespace

Result<std::string> engine_of_host(std::string name) {
  const queue::Home home = TRY(queue::Home::locate());
  name = TRY(chosen_engine(std::move(name), home));
  return name.empty() ? installed_engine(home) : name;
}

Result<std::unique_ptr<Engine>> open_engine(const std::string& name) {
  queue::Home home = TRY(queue::Home::locate());
  const std::string chosen = TRY(engine_of_host(name));
  if (chosen == "sge") return sge::sge_engine(std::move(home));
  if (chosen == "slurm") return slurm::slurm_engine(std::move(home));
  return local_engine(std::move(home));
}

}  // namespace berth::engines
