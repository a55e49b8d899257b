#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "formats/kernel_log.h"
#include "sys/fd.h"

namespace berth::health {

// Follows the kernel's log: /dev/kmsg, or a file that syslog writes. One that cannot be read has no faults.
class LogTail {
 public:
  explicit LogTail(std::string path);

  // Becomes readable when there may be more. Negative if it never will.
  [[nodiscard]] int fd() const { return changes_ ? changes_.get() : file_.get(); }

  // Those since the last call; at first, all that the log still has.
  std::vector<formats::LoggedFault> take();

 private:
  void open();

  std::string path_;
  sys::Fd file_;
  sys::Fd changes_;
  ino_t inode_ = 0;
  std::string unread_;
  formats::KernelLog log_;
};

}  // namespace berth::health
