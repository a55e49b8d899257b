// The daemon as a process: starting, being the only one, and stopping.
#pragma once

#include <functional>

#include "base/result.h"
#include "model/status.h"
#include "queue/home.h"

namespace berth::queue {

// Runs the daemon in this process until TERM or INT. Fails with EALREADY if the home has one.
Result<> serve(const Home& home, const std::function<void(const Status&)>& when_ready);

// The daemon that a command starts. It detaches, and closes its link once it is ready or has written a Refusal to it.
Result<> serve_in_background(const Home& home);

// Stops the daemon and waits for it. Jobs run on. False if there was none.
Result<bool> stop_daemon(const Home& home);

}  // namespace berth::queue
