// Standard output for a listing of any length. It is written in pieces as it grows, so it takes little memory.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace berth::sys {

class BufferedOutput {
 public:
  // After a write has failed, this does nothing, and finish() returns the error.
  void write(std::string_view text);
  [[nodiscard]] bool has_failed() const { return !written_; }
  // Without this call, the last piece is dropped. So a short listing that fails prints nothing.
  Result<> finish();

 private:
  std::string buffer_;
  Result<> written_;
};

}  // namespace berth::sys
