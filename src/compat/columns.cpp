#include "compat/columns.h"

#include <algorithm>
#include <ctime>

namespace berth::compat {

void Layout::Column::take_width(std::string_view& text) {
  to_right = text.starts_with('.');
  fits_itself = text.starts_with('#');
  if (to_right || fits_itself) text.remove_prefix(1);
  const std::size_t digits = leading_digits(text).size();
  if (!fits_itself) width = to_number<std::uint16_t>(text.substr(0, digits)).value_or(0);
  text.remove_prefix(digits);
}

std::string Layout::Column::fit(std::string_view value) const {
  if (width == 0) return printable(value) + suffix;
  const std::string text = clip(printable(value), width);
  const std::string padding(width - display_width(text), ' ');
  return (to_right ? padding + text : text + padding) + suffix;
}

Result<Layout> Layout::parse(std::string_view format, bool is_long, const std::vector<FieldName>& names) {
  if (!is_long && format == "%all") return fail("the format {} is not supported", quote(format));
  Layout layout;
  std::vector<std::string_view> items = split(format, is_long ? ',' : '%');
  if (!is_long) {
    layout.prefix_ = items.front();
    items.erase(items.begin());
  }
  for (const std::string_view item : items) {
    Column column;
    std::string_view rest = is_long ? cut(item, ':').second : item;
    column.take_width(rest);
    if (is_long && !contains(item, ":")) column.width = 20;
    const std::string name = is_long ? lower(cut(item, ':').first) : std::string(rest.substr(0, 1));
    const auto field = std::ranges::find_if(names, [&](const FieldName& each) {
      return is_long ? is_among(name, each.names) : name == std::string(1, each.letter);
    });
    if (field == names.end())
      return fail("the format field {} is not supported", quote(is_long ? cut(item, ':').first : "%" + name));
    column.field = static_cast<std::size_t>(field - names.begin());
    column.heading = field->heading;
    column.suffix = is_long ? rest : rest.substr(1);
    layout.columns_.push_back(std::move(column));
  }
  return layout;
}

bool Layout::needs_all_rows() const { return std::ranges::any_of(columns_, &Column::fits_itself); }

void Layout::make_room(const Cells& cells) {
  for (Column& column : columns_) {
    if (column.fits_itself) column.width = std::max(column.width, display_width(printable(cells(column.field))));
  }
}

void Layout::make_room_for_heading() {
  for (Column& column : columns_) {
    if (column.fits_itself) column.width = std::max(column.width, column.heading.size());
  }
}

std::string Layout::heading() const {
  std::string text = prefix_;
  for (const Column& column : columns_) text += column.fit(column.heading);
  return text + '\n';
}

std::string Layout::line(const Cells& cells) const {
  std::string text = prefix_;
  for (const Column& column : columns_) text += column.fit(cells(column.field));
  return text + '\n';
}

std::string date_line() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a %b %d %H:%M:%S %Y\n", ::localtime_r(&now, &parts))};
}

}  // namespace berth::compat
