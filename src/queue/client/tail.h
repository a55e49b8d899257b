#pragma once

#include <string>
#include <utility>

#include "base/result.h"
#include "model/explanation.h"
#include "sys/fd.h"
#include "sys/users.h"

namespace berth::queue {

// A job's output file, which may not exist yet, and may be growing.
class Tail {
 public:
  // Root opens it as `owner`.
  Tail(std::string path, sys::Credentials owner) : path_(std::move(path)), owner_(std::move(owner)) {}

  // To standard output.
  Result<> copy_new();
  Result<OutputEnd> read_end();
  [[nodiscard]] bool found() const { return static_cast<bool>(file_); }

 private:
  Result<> open();

  std::string path_;
  sys::Credentials owner_;
  sys::Fd file_;
};

}  // namespace berth::queue
