#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "base/result.h"
#include "sys/files.h"
#include "sys/host.h"

namespace berth::sys {

// When a child that has not got as far as exec is to be killed.
struct Patience {
  const Fd& signals;  // From catch_signals. Whatever arrives on it meanwhile is used up.
  int signal = 0;
  std::optional<Instant> deadline;
};

struct Borrower {
  pid_t pid = 0;
  bool was_late = false;  // That signal or the deadline came first, and it may have been killed.
};

// Starts a child that borrows this process's memory until it execs or ends, and returns only then. That saves the
// copying of a fork. Unlike with vfork, a child that hangs on the way can still be killed.
//
// `child` has a small stack, does not return, does not change its user, and keeps the writing end of `pipe` open, which
// this process closes. What it has allocated when it execs or ends stays allocated here. If a signal ends it, the
// heap may have been left half changed, so this process should not live long.
Result<Borrower> start_in_borrowed_memory(std::function<void()> child, Pipe& pipe, const Patience& patience);

}  // namespace berth::sys
