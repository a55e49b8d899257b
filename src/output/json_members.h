// Reading a JSON object's members as typed values. Slow to compile: nothing outside the folder includes it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/result.h"
#include "model/fraction.h"
#include "output/json_values.h"

namespace berth::output {

// A member that is missing or null is unknown. The first member of a wrong type is the error that verdict() returns.
class JsonMembers {
 public:
  explicit JsonMembers(const Json& object) : object_(object) {}

  [[nodiscard]] const Json* find(std::string_view key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  std::string text(std::string_view key) {
    const Json* const value = find(key);
    if (value != nullptr && value->is_string()) return value->get<std::string>();
    if (value != nullptr) reject(bad_input("\"{}\" must be text", key));
    return "";
  }

  template <class T>
  std::optional<T> number(std::string_view key) {
    const Json* const value = find(key);
    if (value == nullptr) return std::nullopt;
    if (value->is_number_unsigned() && std::in_range<T>(value->get<std::uint64_t>())) return value->get<T>();
    std::string digits = value->is_number() ? value->dump() : "";
    if (digits.ends_with(".0")) digits.resize(digits.size() - 2);  // As pandas writes a column that has nulls.
    const std::optional<T> number = to_number<T>(digits);
    if (!number) {
      reject(bad_input("\"{}\" must be a whole number from {} to {}", key, std::numeric_limits<T>::min(),
                       std::numeric_limits<T>::max()));
    }
    return number;
  }

  std::optional<Fraction> fraction(std::string_view key) {
    const Json* const value = find(key);
    if (value == nullptr) return std::nullopt;
    if (value->is_number() && *value > 0 && *value <= 1) return Fraction::of(value->get<double>());
    reject(bad_input("\"{}\" must be a number above 0 and up to 1", key));
    return std::nullopt;
  }

  bool flag(std::string_view key) {
    const Json* const value = find(key);
    if (value != nullptr && value->is_boolean()) return value->get<bool>();
    if (value != nullptr) reject(bad_input("\"{}\" must be true or false", key));
    return false;
  }

  template <class T>
  std::optional<T> parsed(std::string_view key, Result<T> (*parse)(std::string_view)) {
    if (find(key) == nullptr) return std::nullopt;
    Result<T> value = parse(text(key));
    if (value) return *value;
    reject(Failure(std::move(value.error())).in(fmt::format("\"{}\"", key)));
    return std::nullopt;
  }

  template <class T>
  std::vector<T> list(std::string_view key, Result<T> (*read_item)(const Json&)) {
    std::vector<T> items;
    const Json* const value = find(key);
    if (value == nullptr) return items;
    if (!value->is_array()) {
      reject(bad_input("\"{}\" must be a list", key));
      return items;
    }
    for (const Json& each : *value) {
      Result<T> item = read_item(each);
      if (!item) {
        reject(Failure(std::move(item.error())).in(fmt::format("\"{}\"", key)));
        break;
      }
      items.push_back(*std::move(item));
    }
    return items;
  }

  [[nodiscard]] Result<> verdict() const { return verdict_; }

 private:
  void reject(Failure failure) {
    if (verdict_) verdict_ = std::move(failure);
  }

  const Json& object_;
  Result<> verdict_;
};

}  // namespace berth::output
