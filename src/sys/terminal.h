#pragma once

#include <termios.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "sys/fd.h"
#include "sys/host.h"

namespace berth::sys {

// On a terminal that can show colour, unless NO_COLOR is set.
bool wants_colour(int fd);
// Whether `fd` is this process's terminal and another job of its shell has the keyboard.
bool in_background_of(int fd);
// Writes "berth: text" to standard error, made printable.
void tell(std::string_view text);
// Tells the message, and then the help if there is any.
void tell(const Error& error);

// While it lives, what is told goes into `text`, where it cannot spoil a screen.
class ToldInto {
 public:
  explicit ToldInto(std::string& text);
  ~ToldInto();
  ToldInto(const ToldInto&) = delete;
  ToldInto& operator=(const ToldInto&) = delete;
  ToldInto(ToldInto&&) = delete;
  ToldInto& operator=(ToldInto&&) = delete;
};

// "berth: 120000 records" on a line that rewrites itself, once the work has taken a second. Only on a terminal.
class Progress {
 public:
  void show(std::uint64_t count, std::string_view noun);
  void show(std::string_view text);
  // Before anything else is printed.
  void clear();

 private:
  Instant due_ = deadline_in(Seconds(1));
  bool is_shown_ = false;
};

struct Pty {
  Fd master;  // Does not block.
  Fd slave;
};
// With the modes and size of the terminal `like`, if that is one.
Result<Pty> open_pty(int like);
void copy_window_size(int from, int to);

// Passes every key through untouched while it lives. Does nothing if `fd` is no terminal.
class RawMode {
 public:
  explicit RawMode(int fd);
  ~RawMode();
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  RawMode(RawMode&&) = delete;
  RawMode& operator=(RawMode&&) = delete;

 private:
  int fd_;
  std::optional<termios> saved_;
};

}  // namespace berth::sys
