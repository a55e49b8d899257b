#pragma once

#include <string_view>

namespace berth {

// "TERM" for SIGTERM. It is empty for a real-time signal, and for a number that is no signal.
std::string_view signal_abbreviation(int signal);

}  // namespace berth
