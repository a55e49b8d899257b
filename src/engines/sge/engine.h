#pragma once

#include <memory>

#include "engines/engine.h"
#include "engines/entry.h"
#include "queue/home.h"

namespace berth::engines::sge {

std::unique_ptr<Engine> make_engine(const EngineEntry& entry, queue::Home home);

}  // namespace berth::engines::sge
