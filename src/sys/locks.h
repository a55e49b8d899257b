#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "sys/fd.h"

namespace berth::sys {

// POSIX locks on one byte of a file. They are the process's: no child inherits them, and closing any descriptor for the
// file drops them all.
bool try_lock_byte(const Fd& file, off_t byte);
void wait_for_byte(const Fd& file, off_t byte);
void unlock_byte(const Fd& file, off_t byte);
// Another process that holds it.
std::optional<pid_t> holder_of_byte(const Fd& file, off_t byte);

// Opens or makes the file, and locks its first byte.
Result<Fd> lock_file(const std::string& path, Millis patience);

}  // namespace berth::sys
