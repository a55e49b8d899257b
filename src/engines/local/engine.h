#pragma once

#include <memory>

#include "engines/engine.h"
#include "queue/home.h"

namespace berth::engines {

// berth's own queue for one machine.
std::unique_ptr<Engine> local_engine(queue::Home home);

}  // namespace berth::engines
