#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text_reader.h"
#include "sys/fd.h"

namespace berth::sys {

// Reads a text file of any size a line at a time, however it was saved. See TextReader.
class LineReader {
 public:
  // "-" is standard input.
  static Result<LineReader> open(const std::string& path);

  // Returns the next line without its ending, or nothing at the end of the file. The line is valid until the next call.
  // Fails for a line of more than 1 MiB. Where a file is damaged, the whole lines before that place come first.
  Result<std::optional<std::string_view>> next();

 private:
  LineReader(Fd file, const std::string& name);

  Fd file_;
  std::string name_;
  TextReader reader_;
  std::string buffer_;
  std::size_t line_start_ = 0;
  bool follows_carriage_return_ = false;
};

}  // namespace berth::sys
