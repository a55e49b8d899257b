#include "queue/supervisor/owned_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "queue/home.h"
#include "sys/files.h"

namespace berth::queue {
namespace {

// A step that was started from outside its job can outlast it for a moment.
bool has_any_lock(const sys::Fd& file) {
  struct flock whole{.l_type = F_WRLCK};
  return ::fcntl(file.get(), F_GETLK, &whole) != 0 || whole.l_type != F_UNLCK;
}

bool overwrite(const sys::Fd& file, std::string_view bytes) {
  return ::fcntl(file.get(), F_SETFL, 0) == 0 &&
         ::pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
         (::lseek(file.get(), 0, SEEK_END) == std::ssize(bytes) || ::ftruncate(file.get(), std::ssize(bytes)) == 0) &&
         ::fchmod(file.get(), 0600) == 0;
}

}  // namespace

Result<sys::Fd> create_owned(const std::string& path, std::string_view bytes, mode_t mode,
                             const sys::Credentials& owner) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND;
  Result<sys::Fd> file = sys::open_file(path, kFlags, mode);
  // One that is there already is from an attempt that never started.
  if (!file && file.error().code == EEXIST && ::unlink(path.c_str()) == 0) file = sys::open_file(path, kFlags, mode);
  if (!file) return file;
  if (owner.uid != ::geteuid() && ::fchown(file->get(), owner.uid, owner.gid) != 0)
    return os_error(errno, "hand over", path);
  TRY(sys::write_all(file->get(), bytes, path));
  return file;
}

Result<> AllocationFile::put(const std::string& path, std::string_view bytes, const sys::Credentials& owner) {
  size_ = std::ssize(bytes);
  if (!spare_path_.empty() && owner_ == owner.uid && !has_any_lock(file_) && overwrite(file_, bytes) &&
      sys::rename_to_new(spare_path_, path)) {
    spare_path_.clear();
    return {};
  }
  discard();
  file_ = TRY(create_owned(path, bytes, 0600, owner));
  owner_ = owner.uid;
  return {};
}

bool AllocationFile::has_grown() const { return file_ && ::lseek(file_.get(), 0, SEEK_END) > size_; }

void AllocationFile::withdraw(const std::string& path) {
  const std::string spare = path + std::string(kSpareSuffix);
  if (file_ && spare_path_.empty() && sys::rename_to_new(path, spare)) {
    spare_path_ = spare;
    return;
  }
  discard();
  ::unlink(path.c_str());
}

void AllocationFile::discard() {
  if (!spare_path_.empty()) ::unlink(std::exchange(spare_path_, {}).c_str());
  file_.close();
}

}  // namespace berth::queue
