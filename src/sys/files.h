#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/size.h"
#include "base/text.h"
#include "sys/fd.h"

namespace berth::sys {

Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0600);

// Appends what one read gives, and returns its size: 0 at the end. `name` is for messages.
Result<std::size_t> read_some(int fd, std::string& out, std::string_view name);
// Fails with EFBIG as soon as there is more than `limit`.
Result<std::string> read_all(int fd, std::string_view name, Bytes limit = 16 * kMiB);
Result<std::string> read_file(const std::string& path, Bytes limit = 16 * kMiB);
// A small kernel file without its final newline. Empty if it cannot be read.
std::string read_value(const std::string& path);

// Waits if the descriptor is non-blocking and full.
Result<> write_all(int fd, std::string_view bytes, std::string_view name);
// Writes to a kernel file that exists.
Result<> write_value(const std::string& path, std::string_view value);
// The file appears whole or not at all.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode);
// Has the names in a folder survive a power cut, where its file system can do that.
void sync_folder(const std::string& path);

// Fails if the new name is taken.
Result<> rename_to_new(const std::string& from, const std::string& to);

std::optional<struct stat> status_of(const std::string& path);
bool exists(const std::string& path);
bool is_folder(const std::string& path);
// Makes missing parents too. `mode` is given to the folders that are made, whatever the umask.
Result<> make_folders(const std::string& path, mode_t mode);
// The same as `mkdir -p` does, with the mode that the umask leaves.
Result<> make_users_folders(const std::string& path);
// The names in a folder, sorted. Empty if it cannot be read.
Strings list_folder(const std::string& path);
// Whether the path, or else its nearest parent that exists, is on NFS, SMB, Lustre or the like.
bool on_network_filesystem(std::string path);

Result<std::string> working_folder();
// `path` as seen from the folder `base`.
std::string resolve_path(std::string_view base, std::string_view path);
// Absolute, and free of links as far as the path exists.
Result<std::string> canonical_path(const std::string& path);
std::string parent_of(std::string_view path);
std::string name_of(std::string_view path);

// A file that has no name and holds those bytes, to be read from its start.
Result<Fd> file_holding(std::string_view bytes);

struct Pipe {
  Fd read;
  Fd write;
};
Result<Pipe> make_pipe(int flags = 0);

// A descriptor that becomes readable on the given inotify events.
Result<Fd> watch_path(const std::string& path, std::uint32_t events);
// Throws away what a non-blocking descriptor has to read.
void drain(const Fd& fd);

}  // namespace berth::sys
