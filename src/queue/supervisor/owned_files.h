#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/result.h"
#include "sys/fd.h"
#include "sys/users.h"

namespace berth::queue {

// A new file that belongs to a job's owner.
Result<sys::Fd> create_owned(const std::string& path, std::string_view bytes, mode_t mode,
                             const sys::Credentials& owner);

// A supervisor's allocation files. One serves the same user's next job too, for the reason of AttemptFile::reuse.
class AllocationFile {
 public:
  AllocationFile() = default;
  ~AllocationFile() { discard(); }
  AllocationFile(const AllocationFile&) = delete;
  AllocationFile& operator=(const AllocationFile&) = delete;
  AllocationFile(AllocationFile&&) = delete;
  AllocationFile& operator=(AllocationFile&&) = delete;

  Result<> put(const std::string& path, std::string_view bytes, const sys::Credentials& owner);
  // Whether steps have written to it.
  [[nodiscard]] bool has_grown() const;
  // Afterwards nothing has that name.
  void withdraw(const std::string& path);
  // Closes the file, and removes it if it is a spare one.
  void discard();

 private:
  sys::Fd file_;
  off_t size_ = 0;
  uid_t owner_ = 0;
  std::string spare_path_;  // Empty while a job has it.
};

}  // namespace berth::queue
