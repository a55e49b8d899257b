#include "sys/locks.h"

#include <cerrno>

#include "sys/files.h"
#include "sys/waiting.h"

namespace berth::sys {
namespace {

struct flock one_byte(short type, off_t byte) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

bool set_lock(const Fd& file, int command, const struct flock& lock) {
  return TEMP_FAILURE_RETRY(::fcntl(file.get(), command, &lock)) == 0;
}

}  // namespace

bool try_lock_byte(const Fd& file, off_t byte) { return set_lock(file, F_SETLK, one_byte(F_WRLCK, byte)); }

void wait_for_byte(const Fd& file, off_t byte) { set_lock(file, F_SETLKW, one_byte(F_WRLCK, byte)); }

void unlock_byte(const Fd& file, off_t byte) { set_lock(file, F_SETLK, one_byte(F_UNLCK, byte)); }

std::optional<pid_t> holder_of_byte(const Fd& file, off_t byte) {
  struct flock lock = one_byte(F_WRLCK, byte);
  if (::fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

Result<Fd> lock_file(const std::string& path, Millis patience) {
  Fd file = TRY(open_file(path, O_RDWR | O_CREAT));
  for (const Instant deadline = deadline_in(patience); !try_lock_byte(file, 0); sleep_for(Millis(2))) {
    if (steady_now() > deadline)
      return fail("process {} does not let go of {}", holder_of_byte(file, 0).value_or(0), path);
  }
  return file;
}

}  // namespace berth::sys
