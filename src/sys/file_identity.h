// Telling whether a path still leads to the same file, and whether that has been written to.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"

namespace berth::sys {

struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;
  bool operator==(const FileIdentity&) const = default;
};

struct FileStamp {
  FileIdentity identity;
  off_t size = 0;
  std::int64_t modified = 0;  // In nanoseconds.
  bool operator==(const FileStamp&) const = default;
};

// These return nothing if there is no such file.
std::optional<FileStamp> stamp_of(const std::string& path);
std::optional<FileIdentity> identity_of(const std::string& path);
std::optional<FileIdentity> identity_of(int fd);

// Renames whatever is at the path to a name that is not taken, and returns that name. If nothing is there, or only an
// empty file, the path is simply made free and the result is empty.
Result<std::string> set_aside(const std::string& path);

}  // namespace berth::sys
