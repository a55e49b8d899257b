#include "formats/csv.h"

#include <csv.h>

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace berth::formats {
namespace {

// Takes Excel's line "sep=;" from the text, if it has one.
char take_separator(std::string_view& text) {
  constexpr std::string_view kNamed = "sep=";
  if (text.starts_with(kNamed) && cut(text, '\n').first.size() == kNamed.size() + 1) {
    const char named = text[kNamed.size()];
    text.remove_prefix(kNamed.size() + 1);
    return named;
  }
  bool is_in_quotes = false;
  for (const char c : text.substr(std::min(text.find_first_not_of(" \n"), text.size()))) {
    is_in_quotes = is_in_quotes != (c == '"');
    if (is_in_quotes) continue;
    if (c == ',' || c == ';' || c == '\t') return c;
    if (c == '\n') break;
  }
  return ',';
}

// What libcsv has found in the lines that it has been given so far.
struct FoundRows {
  Strings cells;
  std::vector<Strings> rows;

  static void end_cell(void* text, std::size_t size, void* self) {
    static_cast<FoundRows*>(self)->cells.emplace_back(std::string_view(static_cast<const char*>(text), size));
  }
  static void end_row(int /*ending*/, void* self) {
    FoundRows& found = *static_cast<FoundRows*>(self);
    Strings row = std::exchange(found.cells, {});
    if (!std::ranges::all_of(row, &std::string::empty)) found.rows.push_back(std::move(row));
  }
};

}  // namespace

Result<> read_csv(const Source& source, const std::function<Result<>(Strings cells, std::size_t line)>& each_row) {
  std::string_view text = source.text;
  csv_parser parser{};
  ::csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, decltype(&::csv_free)> owner(&parser, ::csv_free);
  ::csv_set_delim(&parser, static_cast<unsigned char>(take_separator(text)));

  FoundRows found;
  std::size_t last_row_ended = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, cut(text, '\n').first.size() + 1);
    text.remove_prefix(line.size());
    if (::csv_parse(&parser, line.data(), line.size(), FoundRows::end_cell, FoundRows::end_row, &found) != line.size())
      return bad_input("{}:{}: a cell has a quote in the middle", source.path, number)
          .help(R"(put the whole cell in quotes, and double each quote inside it: "say ""hi""")");
    if (text.empty() && ::csv_fini(&parser, FoundRows::end_cell, FoundRows::end_row, &found) != 0)
      return bad_input("{}:{}: a quote is opened and never closed", source.path, last_row_ended + 1);
    for (Strings& row : std::exchange(found.rows, {})) {
      TRY(each_row(std::move(row), number));
      last_row_ended = number;
    }
  }
  return {};
}

}  // namespace berth::formats
