#include "base/result.h"

#include <cstring>

namespace berth {

Failure Failure::help(std::string text) && {
  error_.help = std::move(text);
  return std::move(*this);
}

Failure Failure::in(std::string_view context) && {
  error_.message = fmt::format("{}: {}", context, error_.message);
  return std::move(*this);
}

Failure Failure::blame(Blame blame) && {
  error_.blame = blame;
  return std::move(*this);
}

Failure os_error(int code, std::string_view action, std::string_view object) {
  // strerror would look for a translation each time, also for the EAGAIN that every call to the daemon meets.
  const char* const words = ::strerrordesc_np(code);
  return Failure(
      {.message = fmt::format("cannot {} {}: {}", action, object, words == nullptr ? "Unknown error" : words),
       .code = code});
}

}  // namespace berth
