#include "sys/buffered_output.h"

#include <unistd.h>

#include "base/size.h"
#include "sys/files.h"

namespace berth::sys {

void BufferedOutput::write(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() >= 64 * kKiB) static_cast<void>(finish());
}

Result<> BufferedOutput::finish() {
  if (written_) written_ = write_all(STDOUT_FILENO, buffer_, "standard output");
  buffer_.clear();
  return written_;
}

}  // namespace berth::sys
