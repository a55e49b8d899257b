#include "engines/engine.h"

#include "engines/registry.h"

namespace berth::engines {

Result<> Engine::each_in_queue(const std::string& user, const std::function<void(const QueueEntry&)>& each) {
  const QueueListing listing = TRY(queue(user, std::nullopt));
  for (const QueueEntry& entry : listing.entries) each(entry);
  return {};
}

Result<std::unique_ptr<Engine>> open_engine(const std::string& name) {
  queue::Home home = TRY(queue::Home::locate());
  const EngineEntry* const entry = TRY(choose_engine(registry(), home, name));
  return entry->open(*entry, std::move(home));
}

}  // namespace berth::engines
