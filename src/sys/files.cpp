#include "sys/files.h"

#include <dirent.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

namespace berth::sys {
namespace {

std::string_view without_final_slashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) {
  const int fd = ::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
  if (fd < 0) return os_error(errno, (flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path);
  return Fd(fd);
}

Result<std::size_t> read_some(int fd, std::string& out, std::string_view name) {
  std::array<char, 16 * kKiB> buffer;
  const ssize_t got = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
  if (got < 0) return os_error(errno, "read", name);
  out.append(buffer.data(), static_cast<std::size_t>(got));
  return static_cast<std::size_t>(got);
}

Result<std::string> read_all(int fd, std::string_view name, Bytes limit) {
  std::string bytes;
  while (bytes.size() <= limit) {
    if (TRY(read_some(fd, bytes, name)) == 0) return bytes;
  }
  return Failure(
      {.message = fmt::format("{} is larger than the limit of {}", name, format_size(limit)), .code = EFBIG});
}

Result<std::string> read_file(const std::string& path, Bytes limit) {
  const Fd file = TRY(open_file(path, O_RDONLY));
  return read_all(file.get(), path, limit);
}

std::string read_value(const std::string& path) { return std::string(trim(read_file(path).value_or(""))); }

Result<> write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
      continue;
    }
    if (errno != EAGAIN) return os_error(errno, "write", name);
    pollfd room{.fd = fd, .events = POLLOUT};
    ::poll(&room, 1, -1);
  }
  return {};
}

Result<> write_value(const std::string& path, std::string_view value) {
  const Fd file = TRY(open_file(path, O_WRONLY));
  return write_all(file.get(), value, path);
}

Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  std::string draft = path + ".XXXXXX";
  const Fd file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return os_error(errno, "write", path);
  Result<> result = write_all(file.get(), bytes, path);
  if (result &&
      (::fchmod(file.get(), mode) != 0 || ::fsync(file.get()) != 0 || ::rename(draft.c_str(), path.c_str()) != 0)) {
    result = os_error(errno, "write", path);
  }
  if (!result) ::unlink(draft.c_str());
  return result;
}

void sync_folder(const std::string& path) {
  if (const Result<Fd> folder = open_file(path, O_RDONLY | O_DIRECTORY)) ::fsync(folder->get());
}

Result<> rename_to_new(const std::string& from, const std::string& to) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) != 0)
    return os_error(errno, "rename", from);
  return {};
}

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

bool exists(const std::string& path) { return status_of(path).has_value(); }

bool is_folder(const std::string& path) {
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

namespace {

Result<> make_missing_folders(const std::string& path, std::optional<mode_t> exact_mode) {
  Strings missing;
  for (std::string at = path; !exists(at) && at != parent_of(at); at = parent_of(at)) missing.push_back(at);
  std::ranges::reverse(missing);
  for (const std::string& folder : missing) {
    if (::mkdir(folder.c_str(), exact_mode.value_or(0777)) != 0) {
      if (errno != EEXIST) return os_error(errno, "create the folder", folder);
    } else if (exact_mode) {
      ::chmod(folder.c_str(), *exact_mode);
    }
  }
  return {};
}

}  // namespace

Result<> make_folders(const std::string& path, mode_t mode) { return make_missing_folders(path, mode); }

Result<> make_users_folders(const std::string& path) { return make_missing_folders(path, std::nullopt); }

Strings list_folder(const std::string& path) {
  Strings names;
  DIR* const folder = ::opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = ::readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  ::closedir(folder);
  std::ranges::sort(names);
  return names;
}

bool on_network_filesystem(std::string path) {
  constexpr std::array<std::uint32_t, 12> kMagicNumbers = {
      0x6969,      // NFS
      0x517b,      // SMB
      0xfe534d42,  // SMB2
      0xff534d42,  // CIFS
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x18031977,  // WekaFS
      0xaad7aaea,  // PanFS
      0x00c36400,  // CephFS
      0x5346414f,  // OpenAFS
      0x6b414653,  // kAFS
  };
  struct statfs info{};
  while (::statfs(path.c_str(), &info) != 0) {
    if (path == parent_of(path)) return false;
    path = parent_of(path);
  }
  return std::ranges::count(kMagicNumbers, static_cast<std::uint32_t>(info.f_type)) > 0;
}

Result<std::string> working_folder() {
  std::array<char, PATH_MAX> buffer{};
  if (::getcwd(buffer.data(), buffer.size()) == nullptr) return os_error(errno, "find", "the working folder");
  return std::string(buffer.data());
}

std::string resolve_path(std::string_view base, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  return fmt::format("{}{}{}", base, base.ends_with('/') ? "" : "/", path);
}

Result<std::string> canonical_path(const std::string& path) {
  std::string missing;
  std::array<char, PATH_MAX> buffer{};
  for (std::string at = path; ::realpath(at.c_str(), buffer.data()) == nullptr; at = parent_of(at)) {
    const int code = errno;
    if (code != ENOENT || at == parent_of(at)) return os_error(code, "find", path);
    missing = missing.empty() ? name_of(at) : resolve_path(name_of(at), missing);
  }
  return missing.empty() ? buffer.data() : resolve_path(buffer.data(), missing);
}

std::string parent_of(std::string_view path) {
  const std::size_t slash = without_final_slashes(path).rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string name_of(std::string_view path) {
  path = without_final_slashes(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

Result<Pipe> make_pipe(int flags) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), flags | O_CLOEXEC) != 0) return os_error(errno, "make", "a pipe");
  return Pipe{.read = Fd(ends[0]), .write = Fd(ends[1])};
}

Result<Fd> watch_path(const std::string& path, std::uint32_t events) {
  Fd watch(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!watch || ::inotify_add_watch(watch.get(), path.c_str(), events) < 0) return os_error(errno, "watch", path);
  return watch;
}

void drain(const Fd& fd) {
  std::string unused;
  while (read_some(fd.get(), unused, "").value_or(0) > 0) unused.clear();
}

Result<Fd> file_holding(std::string_view bytes) {
  Fd file(::memfd_create("input", MFD_CLOEXEC));
  if (!file) return os_error(errno, "make", "a file in memory");
  TRY(write_all(file.get(), bytes, "a file in memory"));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

}  // namespace berth::sys
