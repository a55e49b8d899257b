#include "sys/borrowed_memory.h"

#include <sched.h>

#include <array>
#include <cerrno>
#include <cstddef>

#include "sys/signals.h"
#include "sys/waiting.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(start, size) static_cast<void>(0)
#endif

// The child has the use of the heap, so nothing here may allocate while it runs.

namespace berth::sys {
namespace {

// Whether the child let go of the memory in time.
bool await_return(const Fd& pipe, const Patience& patience) {
  for (;;) {
    std::array<pollfd, 2> sources = {{{.fd = pipe.get()}, {.fd = patience.signals.get(), .events = POLLIN}}};
    if (!wait_for(sources, patience.deadline)) return false;
    if (sources[0].revents != 0) return true;
    if (next_signal(patience.signals) == patience.signal) return false;
  }
}

}  // namespace

Result<Borrower> start_in_borrowed_memory(std::function<void()> child, Pipe& pipe, const Patience& patience) {
  // Time for a child that does not hang to get out of the allocator, where it must not die.
  constexpr Millis kGrace{500};
  alignas(std::max_align_t) std::array<char, 128 * kKiB> stack;
  const auto run = [](void* function) {
    (*static_cast<std::function<void()>*>(function))();
    return 1;
  };
  const pid_t pid = ::clone(run, stack.data() + stack.size(), CLONE_VM | SIGCHLD, &child);
  if (pid < 0) return os_error(errno, "start", "a process");
  pipe.write.close();
  const bool was_late = !await_return(pipe.read, patience);
  if (pollfd end{.fd = pipe.read.get()}; was_late && !wait_for({&end, 1}, deadline_in(kGrace))) {
    ::kill(pid, SIGKILL);
    wait_for({&end, 1});
  }
  ASAN_UNPOISON_MEMORY_REGION(stack.data(), stack.size());
  return Borrower{.pid = pid, .was_late = was_late};
}

}  // namespace berth::sys
