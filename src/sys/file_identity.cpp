#include "sys/file_identity.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "sys/files.h"

namespace berth::sys {

std::optional<FileStamp> stamp_of(const std::string& path) {
  const auto status = status_of(path);
  if (!status) return std::nullopt;
  return FileStamp{.identity = {.device = status->st_dev, .inode = status->st_ino},
                   .size = status->st_size,
                   .modified = (status->st_mtim.tv_sec * 1'000'000'000) + status->st_mtim.tv_nsec};
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (!stamp) return std::nullopt;
  return stamp->identity;
}

std::optional<FileIdentity> identity_of(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) return std::nullopt;
  return FileIdentity{.device = status.st_dev, .inode = status.st_ino};
}

Result<std::string> set_aside(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return "";
  const bool holds_nothing = S_ISSOCK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size == 0);
  if (holds_nothing && ::unlink(path.c_str()) == 0) return "";
  std::string aside = path + ".found";
  for (int number = 2; exists(aside); ++number) aside = fmt::format("{}.found-{}", path, number);
  if (::rename(path.c_str(), aside.c_str()) != 0) return os_error(errno, "move away", path);
  return aside;
}

}  // namespace berth::sys
