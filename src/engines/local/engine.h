#pragma once

#include <memory>

#include "engines/engine.h"
#include "engines/entry.h"
#include "queue/home.h"

namespace berth::engines::local {

// berth's own queue for one machine.
std::unique_ptr<Engine> make_engine(const EngineEntry& entry, queue::Home home);

}  // namespace berth::engines::local
