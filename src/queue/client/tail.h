#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/result.h"
#include "base/size.h"
#include "model/explanation.h"
#include "sys/fd.h"
#include "sys/users.h"

namespace berth::queue {

// What `berth logs` is asked for.
struct LogOptions {
  bool follow = false;                 // Wait for the job to start, and go on until it ends.
  std::optional<std::uint64_t> lines;  // Begin so many before the end.
};

// A job's output file, which may not exist yet, and may be growing.
class Tail {
 public:
  // Root opens it as `owner`.
  Tail(std::string path, sys::Credentials owner) : path_(std::move(path)), owner_(std::move(owner)) {}

  // Has the first copy begin so many lines before the end of the file.
  void keep_to_last(std::optional<std::uint64_t> lines) { last_lines_ = lines; }
  // To standard output.
  Result<> copy_new();
  Result<OutputEnd> read_end(Bytes most);
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool found() const { return static_cast<bool>(file_); }

 private:
  Result<> open();
  void seek_to_last(std::uint64_t lines) const;

  std::string path_;
  sys::Credentials owner_;
  sys::Fd file_;
  std::optional<std::uint64_t> last_lines_;
};

}  // namespace berth::queue
