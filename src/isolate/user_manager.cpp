#include "isolate/user_manager.h"

#include <sched.h>
#include <sys/mount.h>

#include <cerrno>

#include "sys/files.h"

namespace berth::isolate {
namespace {

constexpr const char* kRuntimeFolders = "/run/user";

Result<> mount_at(const std::string& target, const char* source, const char* type, unsigned long flags) {
  if (::mount(source, target.c_str(), type, flags, nullptr) == 0) return {};
  return os_error(errno, "mount on", target);
}

// The user owns the folder, so the entry is held by a descriptor, and a link in its place is never followed.
Result<> cover(const std::string& path) {
  const Result<sys::Fd> entry = sys::open_file(path, O_PATH | O_NOFOLLOW);
  struct stat status{};
  if (!entry || ::fstat(entry->get(), &status) != 0) return {};
  const std::string target = fmt::format("/proc/self/fd/{}", entry->get());
  if (S_ISDIR(status.st_mode)) return in_context(path, mount_at(target, "berth", "tmpfs", MS_RDONLY));
  if (S_ISSOCK(status.st_mode)) return in_context(path, mount_at(target, "/dev/null", nullptr, MS_BIND));
  return {};
}

Result<> enter_namespace_without_manager(uid_t user) {
  if (::unshare(CLONE_NEWNS) != 0) return os_error(errno, "make", "a mount namespace");
  // What is mounted below here from now on does not reach the host.
  TRY(mount_at("/run", nullptr, nullptr, MS_SLAVE | MS_REC));
  // A later login mounts a new runtime folder, which must not reach the job.
  TRY(mount_at(kRuntimeFolders, kRuntimeFolders, nullptr, MS_BIND | MS_REC));
  TRY(mount_at(kRuntimeFolders, nullptr, nullptr, MS_PRIVATE | MS_REC));
  TRY(cover(fmt::format("{}/{}/systemd", kRuntimeFolders, user)));
  return cover(fmt::format("{}/{}/bus", kRuntimeFolders, user));
}

}  // namespace

Result<> hide_user_manager(uid_t user) {
  if (!sys::exists(kRuntimeFolders)) return {};
  return in_context("hide_user_manager is on in berth.toml, and does not work here",
                    enter_namespace_without_manager(user));
}

}  // namespace berth::isolate
