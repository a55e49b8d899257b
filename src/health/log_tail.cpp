#include "health/log_tail.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "sys/files.h"
#include "sys/host.h"

namespace berth::health {

LogTail::LogTail(std::string path) : path_(std::move(path)), log_(sys::now()) {
  if (path_.empty()) return;
  open();
  // The folder is watched, since the file is replaced when logs are rotated.
  if (path_ != "/dev/kmsg")
    changes_ = sys::watch_path(sys::parent_of(path_), IN_MODIFY | IN_CREATE | IN_MOVED_TO).value_or(sys::Fd());
}

void LogTail::open() {
  const auto status = sys::status_of(path_);
  // In a container, /dev/kmsg can be anything.
  constexpr dev_t kKmsg = (1U << 8U) | 11U;
  if (!status || (!S_ISREG(status->st_mode) && status->st_rdev != kKmsg)) return;
  inode_ = status->st_ino;
  file_ = sys::open_file(path_, O_RDONLY | O_NONBLOCK).value_or(sys::Fd());
}

std::vector<formats::LoggedFault> LogTail::take() {
  std::vector<formats::LoggedFault> faults;
  const auto read_on = [&] {
    std::array<char, 16 * kKiB> bytes;
    // EPIPE says that the kernel has overwritten messages, and the next read goes on.
    for (ssize_t size = 0;
         file_ && ((size = ::read(file_.get(), bytes.data(), bytes.size())) > 0 || (size < 0 && errno == EPIPE));) {
      unread_.append(bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
      const std::size_t whole = unread_.size() > kMiB ? unread_.size() : unread_.rfind('\n') + 1;
      for (const std::string_view line : split(std::string_view(unread_).substr(0, whole), '\n')) {
        if (std::optional<formats::LoggedFault> logged = log_.read(line)) faults.push_back(*std::move(logged));
      }
      unread_.erase(0, whole);
    }
  };
  if (changes_) sys::drain(changes_);
  log_.set_written(sys::now());
  read_on();
  const auto status = path_.empty() ? std::nullopt : sys::status_of(path_);
  if (status && S_ISREG(status->st_mode) &&
      (status->st_ino != inode_ || status->st_size < ::lseek(file_.get(), 0, SEEK_CUR))) {
    open();
    read_on();
  }
  return faults;
}

}  // namespace berth::health
