#include "engines/engine.h"

#include "engines/registry.h"

namespace berth::engines {

Result<std::unique_ptr<Engine>> open_engine(const std::string& name) {
  queue::Home home = TRY(queue::Home::locate());
  const EngineEntry* const entry = TRY(choose_engine(registry(), home, name));
  return entry->open(*entry, std::move(home));
}

}  // namespace berth::engines
