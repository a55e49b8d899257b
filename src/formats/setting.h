// Keys and values, as every engine's configuration has them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "formats/source.h"

namespace berth::formats {

struct Setting {
  std::string key;
  std::string value;
  Span key_span;
  Span span;  // Of the value.

  [[nodiscard]] bool is(std::string_view name) const { return same_but_for_case(key, name); }
};

// One line of slurm.conf, or one node or queue of a listing. It is never empty, and its first key says what it is.
struct Entry {
  std::vector<Setting> settings;

  [[nodiscard]] const Setting& head() const { return settings.front(); }
  // The last of that key, or null.
  [[nodiscard]] const Setting* find(std::string_view key) const {
    for (const Setting& setting : std::views::reverse(settings)) {
      if (setting.is(key)) return &setting;
    }
    return nullptr;
  }
  [[nodiscard]] std::string_view value(std::string_view key) const;
};

// These take null for a key that is not set.
inline std::string_view value_of(const Setting* setting) {
  return setting == nullptr ? std::string_view("") : setting->value;
}
inline Span place_of(const Setting* setting) { return setting == nullptr ? Span() : setting->span; }
inline std::optional<std::uint32_t> number_in(const Setting* setting) {
  return to_number<std::uint32_t>(value_of(setting));
}
inline bool is_yes(const Setting* setting) { return is_among(lower(value_of(setting)), "yes true up 1"); }
// Whether its comma-separated list has the item.
inline bool lists(const Setting* setting, std::string_view item) {
  return std::ranges::any_of(split(value_of(setting), ','), [&](auto each) { return same_but_for_case(each, item); });
}

inline std::string_view Entry::value(std::string_view key) const { return value_of(find(key)); }

}  // namespace berth::formats
