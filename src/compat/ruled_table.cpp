#include "compat/ruled_table.h"

#include <algorithm>
#include <cstdlib>

namespace berth::compat {

Result<std::pair<std::size_t, RuledColumn>> find_column(std::string_view item, const std::vector<RuledColumn>& known) {
  const std::string name = lower(trim(cut(item, '%').first));
  const auto found =
      std::ranges::find_if(known, [&](const RuledColumn& each) { return lower(each.name).starts_with(name); });
  if (found == known.end() || name.empty()) return fail("Invalid field requested: \"{}\"", item);
  RuledColumn column = *found;
  if (const int width = to_number<std::int16_t>(cut(item, '%').second).value_or(0); width != 0) column.width = width;
  return std::pair(static_cast<std::size_t>(found - known.begin()), column);
}

std::string table_line(const Strings& cells, const std::vector<RuledColumn>& columns, const Arguments& given,
                       bool is_heading) {
  const std::string delimiter = given.last("delimiter").value_or("|");
  Strings shown;
  for (const std::string& cell : cells) shown.push_back(printable(cell));
  if (given.has("parsable2") || given.has("parsable"))
    return join(shown, delimiter) + (given.has("parsable2") ? "" : delimiter) + "\n";
  std::string line;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const auto width = static_cast<std::size_t>(std::abs(columns[i].width));
    if (display_width(shown[i]) > width)
      shown[i] = is_heading ? clip(shown[i], width) : clip(shown[i], width - 1) + "+";
    const std::string padding(width - display_width(shown[i]), ' ');
    line += (columns[i].width < 0 ? shown[i] + padding : padding + shown[i]) + " ";
  }
  return line + "\n";
}

std::string heading_lines(const std::vector<RuledColumn>& columns, const Arguments& given) {
  if (given.has("noheader")) return "";
  Strings names;
  Strings rules;
  for (const RuledColumn& column : columns) {
    names.emplace_back(column.name);
    rules.emplace_back(static_cast<std::size_t>(std::abs(column.width)), '-');
  }
  const bool is_parsable = given.has("parsable") || given.has("parsable2");
  return table_line(names, columns, given, true) + (is_parsable ? "" : table_line(rules, columns, given, true));
}

}  // namespace berth::compat
