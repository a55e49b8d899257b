#include "sys/descriptors.h"

#include "sys/files.h"
#include "sys/new_system_calls.h"

namespace berth::sys {

std::vector<int> open_descriptors_from(int first) {
  std::vector<int> open;
  for (const std::string& name : list_folder("/proc/self/fd")) {
    const int fd = to_number<int>(name).value_or(-1);
    // The list includes the descriptor through which it was read, which has been closed since.
    if (fd >= first && ::fcntl(fd, F_GETFD) >= 0) open.push_back(fd);
  }
  return open;
}

void close_descriptors_from(int first) {
  if (::syscall(kCloseRange, first, ~0U, 0) == 0) return;
  ::close(first);  // Listing the others takes a descriptor, and the table may be full.
  for (const int fd : open_descriptors_from(first)) ::close(fd);
}

}  // namespace berth::sys
