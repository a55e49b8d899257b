// Expected failures are return values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace berth {

enum class Blame : std::uint8_t {
  kOperation,  // The request was understood, and was refused or failed.
  kInput,      // Bad usage or unreadable input.
};

// The failures that a caller treats specially, so that it never has to read the message.
enum class ErrorKind : std::uint8_t {
  kOther,
  kUnknownJob,   // No job has the id that was given.
  kCanNeverRun,  // The engine has nothing that could ever meet the request.
};

struct Error {
  std::string message;  // What happened.
  std::string help;     // The next step, if there is one.
  Blame blame = Blame::kOperation;
  int code = 0;  // errno, when a system call failed.
  // The kind is not sent on the wire, so an error that came from the daemon is always kOther.
  ErrorKind kind = ErrorKind::kOther;
};

template <class T = void>
using Result = tl::expected<T, Error>;

// An error on its way into a Result.
class [[nodiscard]] Failure {
 public:
  explicit Failure(Error error) : error_(std::move(error)) {}

  Failure help(std::string text) &&;
  // Puts "context: " before the message.
  Failure in(std::string_view context) &&;
  Failure blame(Blame blame) &&;
  Failure kind(ErrorKind kind) &&;
  Error error() && { return std::move(error_); }

  // Implicit, so that `return fail(...)` serves any Result.
  template <class T>
  operator Result<T>() && {
    return tl::unexpected<Error>(std::move(error_));
  }

 private:
  Error error_;
};

template <class... Args>
Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure({.message = fmt::format(format, std::forward<Args>(args)...)});
}

template <class... Args>
Failure bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return fail(format, std::forward<Args>(args)...).blame(Blame::kInput);
}

// "cannot <action> <object>: <the system's words for code>".
Failure os_error(int code, std::string_view action, std::string_view object);

template <class T>
Result<T> in_context(std::string_view context, Result<T> result) {
  if (result) return result;
  return Failure(std::move(result.error())).in(context);
}

template <class T>
Result<T> as_input(Result<T> result) {
  if (!result) result.error().blame = Blame::kInput;
  return result;
}

namespace detail {
template <class T>
T unwrap(Result<T>& result) {
  return std::move(*result);
}
inline void unwrap(Result<>& /*result*/) {}
}  // namespace detail

}  // namespace berth

// Yields the value of a Result, or returns its error from the enclosing function. Do not use it inside a braced
// initialiser, where g++ would not destroy the members that were already made.
#define TRY(...) BERTH_TRY(BERTH_JOIN(try_result_, __COUNTER__), __VA_ARGS__)
#define BERTH_TRY(name, ...)                                         \
  ({                                                                 \
    auto name = (__VA_ARGS__);                                       \
    if (!(name)) return ::berth::Failure(std::move((name).error())); \
    ::berth::detail::unwrap(name);                                   \
  })
#define BERTH_JOIN(a, b) BERTH_JOIN_EXPANDED(a, b)
#define BERTH_JOIN_EXPANDED(a, b) a##b
