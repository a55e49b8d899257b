#pragma once

#include <poll.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "sys/fd.h"
#include "sys/terminal.h"

namespace berth::queue {

// Joins this process's terminal to a job's pseudo-terminal. Keys pass through raw, so Ctrl-C and Ctrl-Z act there.
class TerminalRelay {
 public:
  explicit TerminalRelay(sys::Fd master) : master_(std::move(master)) {}
  // Shows the job's last output.
  ~TerminalRelay();
  TerminalRelay(const TerminalRelay&) = delete;
  TerminalRelay& operator=(const TerminalRelay&) = delete;
  TerminalRelay(TerminalRelay&&) = delete;
  TerminalRelay& operator=(TerminalRelay&&) = delete;

  // Says what to wait for.
  void fill(pollfd& keyboard, pollfd& job) const;
  // Moves what is ready. False when this process's terminal has gone.
  bool move(const pollfd& keyboard, const pollfd& job);
  void resize() const;
  // The job sees its terminal hang up.
  void hang_up() { master_.close(); }

 private:
  // Whether there was any.
  bool show_output();

  sys::Fd master_;
  sys::RawMode raw_{STDIN_FILENO};
  std::string typed_;  // What the job has had no room for yet.
};

}  // namespace berth::queue
