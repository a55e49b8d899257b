#include "queue/client/tail.h"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "sys/files.h"

namespace berth::queue {

Result<> Tail::copy_new() {
  if (!file_) TRY(open());
  // All of a file that appears later is new.
  const std::optional<std::uint64_t> lines = std::exchange(last_lines_, std::nullopt);
  if (!file_) return {};
  if (lines) seek_to_last(*lines);
  struct stat status{};
  // The job empties a file that was there before it.
  if (::fstat(file_.get(), &status) == 0 && status.st_size < ::lseek(file_.get(), 0, SEEK_CUR))
    ::lseek(file_.get(), 0, SEEK_SET);
  for (std::string bytes; TRY(sys::read_some(file_.get(), bytes, path_)) > 0; bytes.clear())
    TRY(sys::write_all(STDOUT_FILENO, bytes, "standard output"));
  return {};
}

void Tail::seek_to_last(std::uint64_t lines) const {
  const off_t size = ::lseek(file_.get(), 0, SEEK_END);
  if (lines == 0) return;
  std::string block;
  // The line break that ends the file starts no line.
  for (off_t end = size - 1; end > 0; end -= std::ssize(block)) {
    block.resize(static_cast<std::size_t>(std::min<off_t>(end, 64 * kKiB)));
    const off_t start = end - std::ssize(block);
    if (::pread(file_.get(), block.data(), block.size(), start) != std::ssize(block)) break;
    for (std::size_t at = block.size(); at-- > 0;) {
      if (block[at] != '\n' || --lines > 0) continue;
      ::lseek(file_.get(), start + static_cast<off_t>(at) + 1, SEEK_SET);
      return;
    }
  }
  ::lseek(file_.get(), 0, SEEK_SET);
}

Result<OutputEnd> Tail::read_end(Bytes most) {
  TRY(open());
  if (!file_) return OutputEnd();
  const off_t start = std::max<off_t>(0, ::lseek(file_.get(), 0, SEEK_END) - static_cast<off_t>(most));
  ::lseek(file_.get(), start, SEEK_SET);
  std::string text = TRY(sys::read_all(file_.get(), path_));
  return OutputEnd{.path = path_, .text = std::move(text), .is_whole = start == 0};
}

Result<> Tail::open() {
  const sys::ActingAs acting(owner_);
  Result<sys::Fd> file = sys::open_file(path_, O_RDONLY | O_NONBLOCK);
  if (!file && file.error().code == ENOENT) return {};
  file_ = TRY(std::move(file));
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail("the job's output goes to {}, which is not a file", path_);
  return {};
}

}  // namespace berth::queue
