#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "sys/fd.h"

namespace berth::sys {

// Blocks the signals and delivers them through a descriptor instead.
Result<Fd> catch_signals(const std::vector<int>& signals);
// The next signal that has arrived, without waiting.
std::optional<int> next_signal(const Fd& caught);

struct QueuedSignal {
  int signal = 0;
  int value = 0;  // What sigqueue() sent with it, or else 0.
};
std::optional<QueuedSignal> next_signal_with_value(const Fd& caught);

void ignore_signal(int signal);
bool is_ignored(int signal);
void unblock_signals();
// No signal blocked, and none ignored.
void reset_signals();
// Takes a blocked signal's default action now. Returns if that does not end the process.
void suffer_signal(int signal);
// "SIGTERM".
std::string signal_name(int signal);

}  // namespace berth::sys
