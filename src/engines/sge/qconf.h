#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::engines::sge {

// Reading and changing a cell's objects, one key at a time.

// The lines of "key value" that `qconf -sconf` and `-se` print.
class Listing {
 public:
  explicit Listing(std::string_view text);

  // Empty if it is not there, or is "none".
  [[nodiscard]] std::string get(std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const;
  // An empty value removes the key.
  void set(std::string_view key, const std::string& value);
  [[nodiscard]] bool empty() const { return lines_.empty(); }
  [[nodiscard]] std::string text() const;

 private:
  std::vector<std::pair<std::string, std::string>> lines_;
};

// "global", or a host's own, which may be empty.
Result<Listing> configuration_of(const std::string& host);
Result<> store_configuration(const std::string& host, const Listing& configuration);

// Lines of `qconf -sc`.
Result<Strings> complex_lines();
Result<> store_complexes(const Strings& lines);

// An empty value removes it.
Result<> store_capacity(const std::string& host, const std::string& resource, const std::string& value);

}  // namespace berth::engines::sge
