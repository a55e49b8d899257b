#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>

#include "base/result.h"
#include "model/finding.h"
#include "model/gpu.h"
#include "sys/files.h"

namespace berth {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The value, which the test insists on.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// The message and the help, or "no error".
template <class T>
std::string complaint(const Result<T>& result) {
  return result ? "no error" : result.error().message + " / " + result.error().help;
}

Gpu card(std::uint32_t index, const std::string& model = "NVIDIA A100-SXM4-40GB", Bytes memory = 40 * kGiB);

Strings rules_of(const std::vector<Finding>& findings, bool with_notes = true);

// A temporary folder, which is removed with all that it holds.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  Scratch(Scratch&&) = delete;
  Scratch& operator=(Scratch&&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  void write(const std::string& name, std::string_view text) const;

 private:
  std::string path_ = testing::TempDir() + "berth-unit-XXXXXX";
};

}  // namespace berth
