// A program that runs in a job with this command's input and output, as this command sees it.
#pragma once

#include <optional>
#include <vector>

#include "base/result.h"
#include "model/job.h"
#include "queue/channel.h"
#include "sys/fd.h"
#include "sys/terminal.h"

namespace berth::queue {

// What `run`, `shell` and `attach` exit with when there is no exit code of the program's to give.
constexpr int kNotRunExitCode = 125;

// The standard streams to hand over.
struct LentStreams {
  std::vector<int> descriptors;
  sys::Pty pty;  // It is open only if the program gets a terminal of its own.
  sys::Fd nothing;
};
Result<LentStreams> lend_streams(bool terminal);

struct RelayEnd {
  std::optional<Outcome> outcome;  // Nothing if the other end went away without saying how the program ended.
  bool was_interrupted = false;
};
// Passes on signals and, if `master` is open, keys and output, until the other end says that the program has ended.
Result<RelayEnd> relay(Channel& other_end, sys::Fd master);

// The code to exit with. If Ctrl-C ended the program, this process dies of it too, which lets a shell stop its loop.
int exit_code_after(const Outcome& outcome, bool was_interrupted);

}  // namespace berth::queue
