#include "base/result.h"

#include <system_error>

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

Failure Failure::kind(ErrorKind kind) && {
  error_.kind = kind;
  return std::move(*this);
}

Failure os_error(int code, std::string_view action, std::string_view object) {
  return Failure({.message = fmt::format("cannot {} {}: {}", action, object, std::generic_category().message(code)),
                  .code = code});
}

}  // namespace berth
