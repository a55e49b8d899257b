#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace berth {

enum class Colour : std::uint8_t { kPlain, kBold, kRed, kGreen, kYellow };

std::string paint(std::string_view text, Colour colour);

// Aligned columns for a terminal. Every field is made printable, so it may hold users' text.
class Table {
 public:
  struct Field {
    std::string text;  // Shown as "-" when empty.
    Colour colour = Colour::kPlain;
  };

  explicit Table(const Strings& headings);
  void add(std::vector<Field> row);
  [[nodiscard]] std::string render(bool coloured) const;

  // Renders the rows that have been added since the last call, with the headings only the first time, and drops them.
  std::string take_lines(bool coloured);

  // For a screen. Columns are dropped in that order until the others fit, with some room for the last.
  void give_up_to_fit(const std::vector<std::size_t>& columns, std::size_t width);
  [[nodiscard]] std::size_t row_count() const { return rows_.size() - 1; }
  // Line 0 is the headings.
  [[nodiscard]] std::string line(std::size_t number, bool coloured, std::size_t width = SIZE_MAX) const;

 private:
  std::vector<std::vector<Field>> rows_;
  std::vector<std::size_t> widths_;  // 0 for a column that was dropped.
  bool has_shown_headings_ = false;
};

}  // namespace berth
