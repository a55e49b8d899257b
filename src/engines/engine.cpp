#include "engines/engine.h"

#include "engines/local.h"
#include "queue/home.h"
#include "sys/environment.h"

namespace berth::engines {

Result<std::unique_ptr<Engine>> open_engine(std::string name) {
  queue::Home home = TRY(queue::Home::locate());
  if (name.empty()) name = sys::variable("BERTH_ENGINE");
  if (name.empty()) name = TRY(home.settings()).engine;
  if (name.empty() || name == "local") return local_engine(std::move(home));
  if (name == "slurm" || name == "sge")
    return fail("this version of berth has no {} engine", name).help("use --engine local");
  return bad_input("{} is not an engine", quote(name)).help("use --engine local");
}

}  // namespace berth::engines
