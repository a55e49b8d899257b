#pragma once

#include <cstdlib>
#include <filesystem>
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

inline Gpu card(std::uint32_t index, const std::string& model = "NVIDIA A100-SXM4-40GB", Bytes memory = 40 * kGiB) {
  return {.uuid = fmt::format("GPU-{:08x}-1a28", 0xab00 + index),
          .index = index,
          .minor = 7 - index,
          .pci = fmt::format("0000:{:02x}:00.0", index + 1),
          .model = model,
          .memory = memory,
          .host = "box"};
}

inline Strings rules_of(const std::vector<Finding>& findings, bool with_notes = true) {
  Strings rules;
  for (const Finding& finding : findings) {
    if (with_notes || finding.severity != Severity::kNote) rules.push_back(finding.rule);
  }
  return rules;
}

class Scratch {
 public:
  Scratch() {
    if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  Scratch(Scratch&&) = delete;
  Scratch& operator=(Scratch&&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  void write(const std::string& name, std::string_view text) const {
    must(sys::make_folders(sys::parent_of(path_ + name), 0700));
    must(sys::replace_file(path_ + name, text, 0600));
  }

 private:
  std::string path_ = testing::TempDir() + "berth-unit-XXXXXX";
};

}  // namespace berth
