#include "sys/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/files.h"
#include "sys/signals.h"
#include "sys/waiting.h"

namespace berth::sys {

Screen::Screen() : signals_(catch_signals({SIGWINCH, SIGINT, SIGTERM, SIGHUP}).value_or(Fd())) { enter(); }

Screen::~Screen() { leave(); }

// The other screen, no cursor, and no wrapping of lines.
void Screen::enter() {
  raw_.emplace(STDIN_FILENO);
  static_cast<void>(write_all(STDOUT_FILENO, "\033[?1049h\033[?25l\033[?7l", "the terminal"));
}

void Screen::leave() {
  static_cast<void>(write_all(STDOUT_FILENO, "\033[?7h\033[?25h\033[?1049l", "the terminal"));
  raw_.reset();
}

Screen::Size Screen::size() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {.rows = size.ws_row > 0 ? size.ws_row : 24U, .columns = size.ws_col > 0 ? size.ws_col : 80U};
}

Result<> Screen::draw(const Strings& lines) {
  std::string bytes;
  for (std::size_t row = 0, rows = size().rows; row < rows; ++row)
    bytes += fmt::format("\033[{};1H\033[K{}", row + 1, row < lines.size() ? lines[row] : "");
  return write_all(STDOUT_FILENO, bytes, "the terminal");
}

std::optional<std::string> Screen::wait(Instant deadline) {
  std::array<pollfd, 2> sources = {{{.fd = signals_.get(), .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}}};
  wait_for(sources, deadline);
  while (const std::optional<int> signal = next_signal(signals_)) {
    if (signal != SIGWINCH) return std::nullopt;
  }
  std::string keys;
  if (sources[1].revents != 0 && read_some(STDIN_FILENO, keys, "the terminal").value_or(0) == 0) return std::nullopt;
  // Ctrl-C and Ctrl-Z, which a raw terminal leaves to the program.
  if (contains(keys, "\x03")) return std::nullopt;
  if (contains(keys, "\x1a")) {
    leave();
    static_cast<void>(::raise(SIGTSTP));
    enter();
  }
  return keys;
}

}  // namespace berth::sys
