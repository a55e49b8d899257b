#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "engines/sge/qconf.h"

namespace berth::engines::sge {

// The changes that `apply` or `remove` is to make. They are collected first, so that a cell that is refused is left as
// it was.
class Plan {
 public:
  void add(std::string description, std::function<Result<>()> action = {});
  // Changes the listing, which the caller then has to store. False if it has that value already.
  bool set(const std::string& host, Listing& listing, std::string_view key, const std::string& value);
  void set_capacity(const std::string& host, const std::string& resource, const std::string& now,
                    const std::string& value);

  [[nodiscard]] Result<> carry_out(bool dry_run) const;

 private:
  std::vector<std::pair<std::string, std::function<Result<>()>>> steps_;
};

}  // namespace berth::engines::sge
