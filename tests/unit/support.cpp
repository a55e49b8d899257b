#include "support.h"

#include <cstdlib>

namespace berth {

Gpu card(std::uint32_t index, const std::string& model, Bytes memory) {
  return {.uuid = fmt::format("GPU-{:08x}-1a28", 0xab00 + index),
          .index = index,
          .minor = 7 - index,
          .pci = fmt::format("0000:{:02x}:00.0", index + 1),
          .model = model,
          .memory = memory,
          .host = "box"};
}

Strings rules_of(const std::vector<Finding>& findings, bool with_notes) {
  Strings rules;
  for (const Finding& finding : findings) {
    if (with_notes || finding.severity != Severity::kNote) rules.push_back(finding.rule);
  }
  return rules;
}

Scratch::Scratch() {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void Scratch::write(const std::string& name, std::string_view text) const {
  must(sys::make_folders(sys::parent_of(path_ + name), 0700));
  must(sys::replace_file(path_ + name, text, 0600));
}

}  // namespace berth
