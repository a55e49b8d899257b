#include "sys/terminal.h"

#include <sys/ioctl.h>

#include <cerrno>
#include <cstdlib>

#include "sys/environment.h"
#include "sys/files.h"

namespace berth::sys {
namespace {

std::optional<termios> modes_of(int fd) {
  termios modes{};
  if (::tcgetattr(fd, &modes) != 0) return std::nullopt;
  return modes;
}

std::string*& told_into() {
  static std::string* text = nullptr;
  return text;
}

void write_line(std::string_view prefix, std::string_view text) {
  if (std::string* const kept = told_into()) {
    kept->append(kept->empty() ? "" : "; ").append(text);
    return;
  }
  static_cast<void>(write_all(STDERR_FILENO, fmt::format("{}{}\n", prefix, printable(text)), "standard error"));
}

}  // namespace

bool wants_colour(int fd) { return ::isatty(fd) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb"; }

bool in_background_of(int fd) {
  const pid_t foreground = ::tcgetpgrp(fd);
  return foreground > 0 && foreground != ::getpgrp();
}

void tell(std::string_view text) { write_line("berth: ", text); }

void tell(const Error& error) {
  tell(error.message);
  if (!error.help.empty()) write_line("  help: ", error.help);
}

ToldInto::ToldInto(std::string& text) { told_into() = &text; }

ToldInto::~ToldInto() { told_into() = nullptr; }

void Progress::show(std::uint64_t count, std::string_view noun) {
  if (steady_now() >= due_) show(count_of(count, noun) + " so far");
}

void Progress::show(std::string_view text) {
  if (steady_now() < due_ || ::isatty(STDERR_FILENO) == 0 || in_background_of(STDERR_FILENO)) return;
  due_ = deadline_in(Millis(250));
  is_shown_ = true;
  // A line that wraps could not be written over.
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  const std::string line = clip("berth: " + printable(text), size.ws_col > 0 ? size.ws_col - 1U : 79U);
  static_cast<void>(write_all(STDERR_FILENO, "\r\033[K" + line, "standard error"));
}

void Progress::clear() {
  if (std::exchange(is_shown_, false)) static_cast<void>(write_all(STDERR_FILENO, "\r\033[K", "standard error"));
}

Result<Pty> open_pty(int like) {
  Pty pty{.master = Fd(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK))};
  if (pty.master && ::unlockpt(pty.master.get()) == 0) {
    pty.slave = Fd(::ioctl(pty.master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  }
  if (!pty.slave) return os_error(errno, "open", "a pseudo-terminal");
  if (const std::optional<termios> modes = modes_of(like)) ::tcsetattr(pty.slave.get(), TCSANOW, &*modes);
  copy_window_size(like, pty.master.get());
  return pty;
}

void copy_window_size(int from, int to) {
  winsize size{};
  if (::ioctl(from, TIOCGWINSZ, &size) == 0) ::ioctl(to, TIOCSWINSZ, &size);
}

RawMode::RawMode(int fd) : fd_(fd), saved_(modes_of(fd)) {
  if (!saved_) return;
  termios raw = *saved_;
  ::cfmakeraw(&raw);
  ::tcsetattr(fd_, TCSADRAIN, &raw);
}

RawMode::~RawMode() {
  if (saved_) ::tcsetattr(fd_, TCSADRAIN, &*saved_);
}

}  // namespace berth::sys
