#include "queue/client/terminal_relay.h"

#include <cerrno>

#include "sys/files.h"

namespace berth::queue {

TerminalRelay::~TerminalRelay() {
  while (show_output()) {
  }
}

void TerminalRelay::fill(pollfd& keyboard, pollfd& job) const {
  if (!master_) return;
  keyboard = {.fd = STDIN_FILENO, .events = static_cast<short>(typed_.empty() ? POLLIN : 0)};
  job = {.fd = master_.get(), .events = static_cast<short>(typed_.empty() ? POLLIN : POLLIN | POLLOUT)};
}

bool TerminalRelay::move(const pollfd& keyboard, const pollfd& job) {
  if (!master_) return true;
  if (job.revents != 0) show_output();
  if (keyboard.revents != 0) {
    const Result<std::size_t> got = sys::read_some(STDIN_FILENO, typed_, "the terminal");
    if (got ? *got == 0 : got.error().code != EAGAIN) return false;
  }
  const ssize_t taken = typed_.empty() ? 0 : ::write(master_.get(), typed_.data(), typed_.size());
  if (taken > 0) typed_.erase(0, static_cast<std::size_t>(taken));
  return true;
}

void TerminalRelay::resize() const { sys::copy_window_size(STDIN_FILENO, master_.get()); }

bool TerminalRelay::show_output() {
  std::string output;
  if (!master_ || sys::read_some(master_.get(), output, "").value_or(0) == 0) return false;
  // A terminal is open for both reading and writing, and standard output may be somewhere else.
  static_cast<void>(
      sys::write_all(::isatty(STDOUT_FILENO) == 1 ? STDOUT_FILENO : STDIN_FILENO, output, "the terminal"));
  return true;
}

}  // namespace berth::queue
