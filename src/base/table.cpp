#include "base/table.h"

#include <algorithm>

namespace berth {
namespace {

std::string_view escape_sequence(Colour colour) {
  switch (colour) {
    case Colour::kBold: return "\033[1m";
    case Colour::kRed: return "\033[31m";
    case Colour::kGreen: return "\033[32m";
    case Colour::kYellow: return "\033[33m";
    case Colour::kPlain: break;
  }
  return "\033[0m";
}

}  // namespace

std::string paint(std::string_view text, Colour colour) {
  if (colour == Colour::kPlain) return std::string(text);
  return std::string(escape_sequence(colour)).append(text).append(escape_sequence(Colour::kPlain));
}

Table::Table(const Strings& headings) : widths_(headings.size()) {
  std::vector<Field> row;
  row.reserve(headings.size());
  for (const std::string& heading : headings) row.push_back({.text = heading, .colour = Colour::kBold});
  add(std::move(row));
}

void Table::add(std::vector<Field> row) {
  row.resize(widths_.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i].text = row[i].text.empty() ? "-" : printable(row[i].text);
    widths_[i] = std::max(widths_[i], display_width(row[i].text));
  }
  rows_.push_back(std::move(row));
}

void Table::give_up_to_fit(const std::vector<std::size_t>& columns, std::size_t width) {
  constexpr std::size_t kEnoughOfTheLast = 24;
  for (const std::size_t column : columns) {
    std::size_t needed = std::min(widths_.back(), kEnoughOfTheLast);
    for (std::size_t i = 0; i + 1 < widths_.size(); ++i) needed += widths_[i] == 0 ? 0 : widths_[i] + 2;
    if (needed > width) widths_.at(column) = 0;
  }
}

std::string Table::line(std::size_t number, bool coloured, std::size_t width) const {
  const std::vector<Field>& row = rows_.at(number);
  std::string out;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (widths_[i] == 0) continue;
    out +=
        paint(widths_[i] > width ? clip(row[i].text, width) : row[i].text, coloured ? row[i].colour : Colour::kPlain);
    if (i + 1 == row.size() || widths_[i] + 2 >= width) break;
    out.append(widths_[i] - display_width(row[i].text) + 2, ' ');
    width -= widths_[i] + 2;
  }
  return out;
}

std::string Table::take_lines(bool coloured) {
  std::string out;
  for (std::size_t i = has_shown_headings_ ? 1 : 0; i < rows_.size(); ++i) out += line(i, coloured) + '\n';
  has_shown_headings_ = true;
  rows_.resize(1);
  return out;
}

std::string Table::render(bool coloured) const {
  std::string out;
  for (std::size_t i = 0; i < rows_.size(); ++i) out += line(i, coloured) + '\n';
  return out;
}

}  // namespace berth
