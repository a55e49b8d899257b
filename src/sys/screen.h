#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/text.h"
#include "sys/fd.h"
#include "sys/host.h"
#include "sys/terminal.h"

namespace berth::sys {

// The whole terminal, for as long as this lives. It uses only the few sequences that every terminal emulator has, and
// so needs no terminfo.
class Screen {
 public:
  struct Size {
    std::size_t rows = 0;
    std::size_t columns = 0;
  };

  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  Screen(Screen&&) = delete;
  Screen& operator=(Screen&&) = delete;

  static Size size();
  static Result<> draw(const Strings& lines);

  // The keys that came, or "" after a change of size or at the deadline. Nothing if it is time to end.
  std::optional<std::string> wait(Instant deadline);

 private:
  void enter();
  void leave();

  Fd signals_;
  std::optional<RawMode> raw_;
};

}  // namespace berth::sys
